#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>

#include "augment/transform.h"
#include "core/error.h"
#include "loader/image_source.h"

namespace trainer {

/// Labelled samples, decoded and transformed on request. Safe to use from many threads.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  virtual int64_t label(int64_t index) const = 0;
  /// The files, with their groups; null for samples that are made up.
  virtual const SampleList* list() const { return nullptr; }
  /// The rows that label() indexes if the labels are tags or numbers; otherwise null.
  const LabelRows* label_rows() const { return list() != nullptr ? list()->rows.get() : nullptr; }
  /// The sample's name, as shown to the user.
  virtual std::string name(int64_t index) const = 0;
  virtual Size frame_size() const = 0;
  /// How many versions of a sample load() writes, one after the other.
  virtual int views() const { return 1; }
  /// How many frames each view has; 0 for still images, which have no time axis.
  virtual int frames() const { return 0; }
  /// Writes the sample's RGB pixels. Throws InputError if it is unreadable.
  virtual void load(int64_t index, Rng rng, std::span<uint8_t> pixels) const = 0;
  /// Returns a data set of the same samples with another frame_size().
  virtual std::shared_ptr<const Dataset> resized(Size /*frame*/) const {
    throw Error("these samples have one size");
  }
};

/// All of a sample's views and frames, one below the other. Throws InputError.
Image load_strip(const Dataset& dataset, int64_t index);

/// The first of those frames.
Image first_view(const Dataset& dataset, int64_t index);

class ImageDataset final : public Dataset {
 public:
  using Transform = std::variant<EvalTransform, TrainTransform>;

  ImageDataset(std::shared_ptr<const ImageSource> images, Transform transform)
      : images_(std::move(images)), transform_(std::move(transform)) {}

  int64_t size() const override { return std::ssize(images_->list().paths); }
  int64_t label(int64_t index) const override { return images_->list().labels[index]; }
  const SampleList* list() const override { return &images_->list(); }
  std::string name(int64_t index) const override { return images_->list().name(index); }
  Size frame_size() const override;
  int views() const override;
  void load(int64_t index, Rng rng, std::span<uint8_t> pixels) const override;
  std::shared_ptr<const Dataset> resized(Size frame) const override;

 private:
  std::shared_ptr<const ImageSource> images_;
  Transform transform_;
};

}  // namespace trainer
