#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}

#include <array>
#include <memory>

#include "core/error.h"

namespace trainer::ffmpeg {

template <class T, void (*kFree)(T**)>
struct Free {
  void operator()(T* object) const { kFree(&object); }
};

struct FreeScaler {
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
};

struct CloseFile {
  void operator()(AVIOContext* file) const { avio_close(file); }
};

using File = std::unique_ptr<AVIOContext, CloseFile>;
using Input = std::unique_ptr<AVFormatContext, Free<AVFormatContext, avformat_close_input>>;
using Codec = std::unique_ptr<AVCodecContext, Free<AVCodecContext, avcodec_free_context>>;
using Packet = std::unique_ptr<AVPacket, Free<AVPacket, av_packet_free>>;
using Frame = std::unique_ptr<AVFrame, Free<AVFrame, av_frame_free>>;
using Scaler = std::unique_ptr<SwsContext, FreeScaler>;

/// FFmpeg also says ENOMEM of absurd sizes in a damaged file, but then no malloc has failed.
inline int check_memory(int result) {
  if (result == AVERROR(ENOMEM) && errno == ENOMEM) throw std::bad_alloc();
  return result;
}

/// Passes on a result that is no error, and otherwise throws InputError.
inline int check(int result, std::string_view failure) {
  if (check_memory(result) >= 0) return result;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> reason{};
  av_strerror(result, reason.data(), reason.size());
  throw InputError("{} ({})", failure, reason.data());
}

/// Turns FFmpeg's log off, as we report errors ourselves, once for each file.
inline void silence() {
  [[maybe_unused]] static const bool done = (av_log_set_level(AV_LOG_QUIET), true);
}

}  // namespace trainer::ffmpeg
