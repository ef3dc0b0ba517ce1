#pragma once

#include <ATen/ATen.h>

#include <array>
#include <string>
#include <vector>

#include "augment/erase.h"
#include "loader/sampler.h"
#include "loss/targets.h"
#include "media/input_spec.h"

namespace trainer {

struct Unreadable {
  int64_t index;
  std::string reason;
};

/// A box to erase after normalisation, and the key of its filling.
struct Erasure {
  int64_t row;
  int view;
  Rect box;
  EraseMode mode;
  uint64_t seed;
};

/// A batch as the loader threads leave it.
struct HostBatch {
  /// The plan's indices are those of the rows, after replacing or leaving out unreadable samples.
  BatchPlan plan;
  int views = 1;
  int frames = 0;     ///< T, or 0 for images
  at::Tensor pixels;  ///< uint8 [N, views * T * H, W, 3]
  at::Tensor labels;  ///< int64 [N] for classes; see Targets for the others
  /// Defined when mixing: each row's second label, and the weight of its first.
  at::Tensor partner_labels;
  at::Tensor own_shares;
  /// Defined if the mixing is left to the device: float32 [N, 6], with each row's partner, the
  /// weight of its own pixels, and the box's left, top, right and bottom. `pixels` may then have
  /// more rows than N.
  at::Tensor pending_mixes;
  std::vector<Erasure> erasures;
  std::vector<Unreadable> unreadable;

  int64_t size() const { return std::ssize(plan.indices); }
};

/// A batch as the model takes it: all samples in their first view, then all in the next.
struct Batch {
  at::Tensor images;  ///< float32 [views * N, C, H, W], or [views * N, C, T, H, W]
  Targets targets;
  int views = 1;
};

/// Sends batches to the device as bytes, and mixes, normalises and erases them there.
class Uploader {
 public:
  Uploader(at::Device device, at::MemoryFormat format, const Normalization& normalization,
           int width);

  /// Uploads a batch with its images in `type`. A narrow type spares the first layer a cast.
  Batch operator()(const HostBatch& batch, at::ScalarType type = at::kFloat) const;

 private:
  at::Tensor prepare(const HostBatch& batch) const;
  void erase(const at::Tensor& images, const Erasure& erasure) const;

  at::Device device_;
  at::MemoryFormat format_;
  // Repeated to the length of a row of pixels: broadcasting over 3 channels would not vectorise.
  at::Tensor mean_;
  at::Tensor std_;
  at::Tensor luma_;
  mutable at::Generator noise_;
};

}  // namespace trainer
