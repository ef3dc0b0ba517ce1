#pragma once

#include <ATen/ATen.h>
#include <atomic>
#include <mutex>

#include "augment/mix.h"
#include "loader/batch.h"
#include "loader/dataset.h"

namespace trainer {

/// Gives each sample a fixed set of augmented views, which the epochs take in turn.
struct KeyedViews {
  /// With 0, a sample is augmented anew each time.
  int count = 0;
  /// The view of epoch 0.
  int first = 0;

  int of_epoch(int epoch) const { return count == 0 ? 0 : (first + epoch) % count; }
};

struct CollateOptions {
  at::Device device = at::kCPU;
  int64_t seed = 0;
  /// Training keeps its batches full; evaluation leaves unreadable samples out.
  bool replace_unreadable = false;
  MixOptions mix{};
  /// Leaves the pixels for the Uploader to mix, which spares the cores beside a GPU.
  bool mix_on_device = false;
  EraseOptions erase{};
  KeyedViews keyed{};
};

/// Turns a plan into a batch. The result does not depend on which threads load which rows.
class Collator {
 public:
  Collator(std::shared_ptr<const Dataset> dataset, CollateOptions options, BatchPlan plan);

  int64_t rows() const { return std::ssize(batch_.plan.indices); }
  /// Different rows may be loaded at the same time.
  void load_row(int64_t row);
  /// Call once, when all rows are loaded.
  HostBatch finish();

 private:
  Rng augmentation_of(int64_t row) const;
  std::span<uint8_t> pixels(int64_t first_row, int64_t count) const;
  template <class T>
  at::Tensor staged(const std::vector<T>& values) const;
  void close_gaps();
  void mix(std::vector<int64_t>& labels);
  void plan_erasures();

  std::shared_ptr<const Dataset> dataset_;
  CollateOptions options_;
  HostBatch batch_;
  std::mutex unreadable_mutex_;
};

/// What Targets holds for these labels of `dataset`, in host memory that is ready for `device`.
at::Tensor targets_of(const Dataset& dataset, std::span<const int64_t> labels, at::Device device);

}  // namespace trainer
