#pragma once

#include <functional>
#include <span>
#include <string>

#include "trainer/augment/transform.h"
#include "trainer/data/image_folder.h"

namespace trainer {

/// Labelled samples, decoded and transformed on request. Safe to use from many threads.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  virtual int64_t label(int64_t index) const = 0;
  /// Where the user finds the sample.
  virtual std::string name(int64_t index) const = 0;
  virtual Size frame_size() const = 0;
  /// How many versions of a sample load() writes, one after the other.
  virtual int views() const { return 1; }
  /// How many frames each view has; 0 for still images, which have no time axis.
  virtual int frames() const { return 0; }
  /// Writes the sample's RGB pixels. Throws InputError if it is unreadable.
  virtual void load(int64_t index, Rng rng, std::span<uint8_t> pixels) const = 0;
};

class ImageDataset final : public Dataset {
 public:
  ImageDataset(SampleList images, DecodeOptions decode, const EvalTransform& transform);
  ImageDataset(SampleList images, DecodeOptions decode, const TrainTransform& transform);

  int64_t size() const override { return std::ssize(images_.paths); }
  int64_t label(int64_t index) const override { return images_.labels[index]; }
  std::string name(int64_t index) const override { return images_.root / images_.paths[index]; }
  Size frame_size() const override { return frame_size_; }
  int views() const override { return views_; }
  void load(int64_t index, Rng rng, std::span<uint8_t> pixels) const override;

 private:
  SampleList images_;
  DecodeOptions decode_;
  Size frame_size_;
  int views_;
  std::function<std::vector<Image>(const LazyImage&, Rng)> transform_;
};

}  // namespace trainer
