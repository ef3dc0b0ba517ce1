#pragma once

#include <functional>
#include <memory>
#include <span>

#include "core/files.h"
#include "media/decode.h"

namespace trainer {

// In a build without FFmpeg, everything here throws InputError.

/// The frames of a local video file, by their index in the order shown. It opens no other file and
/// no network, whatever the file says.
class VideoReader {
 public:
  /// Gets a position in `indices` and that frame, upright and in RGB, which lasts for the call.
  using Visit = std::function<void(size_t position, const LazyImage& frame)>;

  /// Counts the frames that are really there, without decoding. Throws InputError.
  VideoReader(const fs::path& path, int64_t max_pixels);
  ~VideoReader();

  int64_t frame_count() const;
  /// How many packets have gone to the decoder.
  int64_t decoded() const;
  /// Visits the frames in the order shown, decoding only from the keyframe before each. The last
  /// frame stands in for any that the decoder does not yield. Throws InputError.
  void read(std::span<const int64_t> indices, const Visit& visit);

 private:
  class Decoder;
  std::unique_ptr<Decoder> decoder_;
};

/// Writes MPEG-4 video. The file name's extension picks the container.
void save_video(const fs::path& path, std::span<const Image> frames);

}  // namespace trainer
