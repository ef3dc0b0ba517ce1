#pragma once

#include "media/decode.h"
#include "media/exif.h"
#include "media/ffmpeg/handles.h"

namespace trainer::ffmpeg {

/// Turns a stream's decoded frames into upright RGB.
class FrameConverter {
 public:
  explicit FrameConverter(const AVCodecParameters& stream);

  /// The returned image is valid until the next call.
  LazyImage convert(const AVFrame& frame);

 private:
  void prepare_for(const AVFrame& frame);

  Orientation orientation_;
  std::array<int, 5> prepared_{};
  Scaler scaler_;
  Frame rgb_{av_frame_alloc()};
};

}  // namespace trainer::ffmpeg
