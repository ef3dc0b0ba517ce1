#pragma once

#include "loader/collate.h"
#include "loader/video_dataset.h"
#include "trainer/config/choices.h"

namespace trainer {

/// Progressive resizing: training images grow with the epochs.
struct ProgressiveResize {
  /// The image height in the first epoch; 0 turns progressive resizing off.
  int first_height;
  double epochs;

  Size size_at(int epoch, Size full) const;
};

/// How files become batches.
struct LoaderSpec {
  DecodeOptions decode;
  TrainTransform train;
  EvalTransform eval;
  bool augments;
  /// Set for videos.
  std::optional<VideoOptions> video;
  int clips_per_decode;
  int test_segments;
  int test_crops;
  /// The options for training batches on a CPU.
  CollateOptions collate;
  int repeats;
  bool balanced;
  ProgressiveResize progression;
  double max_unreadable;
  CacheKind cache;
  int64_t cache_bytes;
  fs::path cache_folder;
};

}  // namespace trainer
