#include "core/error.h"
#include "media/video.h"

namespace trainer {
namespace {

[[noreturn]] void lack_ffmpeg() {
  throw InputError(
      "this build has no FFmpeg, and so no video files; scripts/build.sh makes one that has");
}

}  // namespace

class VideoReader::Decoder {};

VideoReader::VideoReader(const fs::path& /*path*/, int64_t /*max_pixels*/) { lack_ffmpeg(); }
VideoReader::~VideoReader() = default;
int64_t VideoReader::frame_count() const { lack_ffmpeg(); }
int64_t VideoReader::decoded() const { lack_ffmpeg(); }
void VideoReader::read(std::span<const int64_t> /*indices*/, const Visit& /*visit*/) {
  lack_ffmpeg();
}
void save_video(const fs::path& /*path*/, std::span<const Image> /*frames*/) { lack_ffmpeg(); }

}  // namespace trainer
