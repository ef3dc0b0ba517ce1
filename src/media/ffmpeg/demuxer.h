#pragma once

#include <string>
#include <vector>

#include "core/files.h"
#include "media/ffmpeg/handles.h"

namespace trainer::ffmpeg {

/// A file's video packets, and where its frames and keyframes are.
class Demuxer {
 public:
  struct Keyframe {
    int64_t time;
    /// The timestamp to seek to, which is no later than the keyframe's entry in the file's index.
    int64_t seek_time;
  };

  explicit Demuxer(const fs::path& path);

  const AVCodecParameters& parameters() const { return *input_->streams[stream_]->codecpar; }
  int64_t frame_count() const { return std::ssize(times_); }
  /// Whether each frame has a time of its own. If not, frames can only be counted from the start.
  bool has_times() const { return has_times_; }
  int64_t time_of(int64_t frame) const { return times_.at(frame); }
  /// The last keyframe that is not shown after `time`; null if there is none.
  const Keyframe* keyframe_before(int64_t time) const;

  /// Returns the next video packet, valid until the next call; null at the end.
  const AVPacket* next();
  /// Seeks so that next() returns this keyframe or, given null, the first packet.
  void go_to(const Keyframe* keyframe);

 private:
  void open();
  void check_reads() const;
  bool find(const Keyframe& keyframe);

  fs::path path_;
  File file_;
  Input input_;
  int stream_ = -1;
  Packet packet_{av_packet_alloc()};
  bool repeats_packet_ = false;
  bool has_times_ = true;
  std::vector<int64_t> times_;
  std::vector<Keyframe> keyframes_;
};

}  // namespace trainer::ffmpeg
