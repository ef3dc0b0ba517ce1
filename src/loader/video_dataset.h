#pragma once

#include "augment/clip.h"
#include "loader/dataset.h"

namespace trainer {

/// The names of the images in a folder of frames.
class FrameNames {
 public:
  /// `pattern` has one number as Python formats it, such as img_{:05}.jpg. Throws InputError.
  FrameNames(std::string_view pattern, int first_number);

  std::string operator()(int64_t frame) const;

 private:
  std::string before_;
  std::string after_;
  int digits_ = 0;
  int first_number_;
};

struct VideoOptions {
  DecodeOptions decode;
  ClipSampler sampler;
  FrameNames frame_names;
};

/// Evaluation's views: `segments` clips, each in `crops` places. With 0, validation's one clip.
struct VideoViews {
  EvalTransform transform;
  int segments = 0;
  int crops = 1;
};

/// Clips from video files, or from folders of frames. All views of a sample come from one decode.
class VideoDataset final : public Dataset {
 public:
  VideoDataset(SampleList videos, VideoOptions options, const VideoViews& views);
  /// Each of `repeats` views has its own draw of `transform`, which is the same for all its frames.
  VideoDataset(SampleList videos, VideoOptions options, const TrainTransform& transform,
               int repeats);

  int64_t size() const override { return std::ssize(videos_.paths); }
  int64_t label(int64_t index) const override { return videos_.labels[index]; }
  const SampleList* list() const override { return &videos_; }
  std::string name(int64_t index) const override { return videos_.root / videos_.paths[index]; }
  Size frame_size() const override { return frame_size_; }
  int views() const override { return std::max(segments_, 1) * crops_; }
  int frames() const override { return options_.sampler.frames; }
  void load(int64_t index, Rng rng, std::span<uint8_t> pixels) const override;

 private:
  std::vector<int64_t> choose_frames(const ClipSampler& sampler, int64_t length, Rng& rng) const;

  SampleList videos_;
  VideoOptions options_;
  Size frame_size_;
  bool training_ = false;
  int segments_ = 0;
  int crops_;
  std::function<std::vector<Image>(const LazyImage&, Rng)> crop_;
};

}  // namespace trainer
