#pragma once

#include <cstdint>
#include <vector>

#include "augment/transform.h"

// Which frames of a video make a clip, by VideoMAE V2's formulas, and the views of a test.

namespace trainer {

struct ClipSampler {
  enum class Kind : uint8_t {
    kDense,      ///< A stretch of frames x rate
    kSparse,     ///< One frame from each of `frames` equal parts of a video file
    kRawFrames,  ///< As kSparse for a folder of images, with slightly other offsets
  };

  Kind kind = Kind::kDense;
  int frames = 16;
  int rate = 4;

  /// Picks a clip's frames from a video of `length`: at random, or the central clip without `rng`.
  std::vector<int64_t> clip(int64_t length, Rng* rng) const;
  /// One of `segments` clips that cover the video. A single one is the central one.
  std::vector<int64_t> test_clip(int64_t length, int segment, int segments) const;
};

/// Resizes a frame as `transform` does, and takes `count` crops evenly along its longer side.
std::vector<Image> spread_crops(const EvalTransform& transform, const LazyImage& frame, int count);

}  // namespace trainer
