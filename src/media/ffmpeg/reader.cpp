#include <algorithm>
#include <numeric>
#include <optional>

#include "media/ffmpeg/colors.h"
#include "media/ffmpeg/demuxer.h"
#include "media/video.h"

namespace trainer {

class VideoReader::Decoder {
 public:
  Decoder(const fs::path& path, int64_t max_pixels)
      : demuxer(path), converter_(demuxer.parameters()) {
    const AVCodecParameters& stream = demuxer.parameters();
    if (int64_t{stream.width} * stream.height > max_pixels) {
      throw InputError("its {}x{} pixels are more than data_loader.max_pixels", stream.width,
                       stream.height);
    }
    const AVCodec* codec = avcodec_find_decoder(stream.codec_id);
    if (codec == nullptr)
      throw InputError("its codec {} is not supported", avcodec_get_name(stream.codec_id));
    codec_.reset(avcodec_alloc_context3(codec));
    ffmpeg::check(avcodec_parameters_to_context(codec_.get(), &stream), "its header is damaged");
    codec_->thread_count = 1;  // the loader has a clip for each thread
    codec_->max_pixels = max_pixels;
    ffmpeg::check(avcodec_open2(codec_.get(), codec, nullptr), "its decoder does not start");
  }

  void read(std::span<const int64_t> indices, const Visit& visit) {
    std::vector<size_t> order(indices.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t position) { return indices[position]; });
    wanted_.clear();
    for (const size_t position : order) wanted_.push_back(time_of(indices[position]));
    newest_keyframe_.reset();

    LazyImage frame;
    for (size_t i = 0; i < order.size(); ++i) {
      if (i == 0 || wanted_[i] != wanted_[i - 1])
        frame = converter_.convert(decode_until(wanted_[i]));
      visit(order[i], frame);
    }
  }

  ffmpeg::Demuxer demuxer;
  int64_t packets = 0;

 private:
  // Without timestamps, a frame's time is its number.
  int64_t time_of(int64_t index) const {
    return demuxer.has_times() ? demuxer.time_of(index) : index;
  }

  const AVFrame& decode_until(int64_t time) {
    const ffmpeg::Demuxer::Keyframe* keyframe =
        demuxer.has_times() ? demuxer.keyframe_before(time) : nullptr;
    if (!newest_keyframe_ || (keyframe != nullptr && keyframe->time > *newest_keyframe_)) {
      demuxer.go_to(keyframe);
      avcodec_flush_buffers(codec_.get());
      newest_keyframe_ = keyframe != nullptr ? keyframe->time : INT64_MIN;
      shown_.reset();
      drained_ = false;
    }
    while ((!shown_ || *shown_ < time) && receive()) {
      shown_ = demuxer.has_times() ? frame_->pts : shown_.value_or(-1) + 1;
    }
    if (frame_->width == 0) throw InputError("none of its frames can be decoded");
    return *frame_;
  }

  // False at the end, where the last frame stays. Like players, it passes over damaged packets.
  bool receive() {
    while (ffmpeg::check_memory(avcodec_receive_frame(codec_.get(), incoming_.get())) < 0) {
      if (drained_) return false;
      const AVPacket* packet = demuxer.next();
      drained_ = packet == nullptr;
      if (!drained_) note(*packet);
      ffmpeg::check_memory(avcodec_send_packet(codec_.get(), packet));
    }
    std::swap(frame_, incoming_);
    return true;
  }

  void note(const AVPacket& packet) {
    ++packets;
    if (!demuxer.has_times()) return;
    if ((packet.flags & AV_PKT_FLAG_KEY) != 0)
      newest_keyframe_ = std::max(newest_keyframe_, std::optional(packet.pts));
    // H.264 says which frames no other depends on; those need decoding only if they are wanted.
    const bool may_skip =
        codec_->codec_id == AV_CODEC_ID_H264 && !std::ranges::binary_search(wanted_, packet.pts);
    codec_->skip_frame = may_skip ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
  }

  ffmpeg::FrameConverter converter_;
  ffmpeg::Codec codec_;
  ffmpeg::Frame frame_{av_frame_alloc()};
  ffmpeg::Frame incoming_{av_frame_alloc()};
  std::vector<int64_t> wanted_;
  std::optional<int64_t> newest_keyframe_;
  std::optional<int64_t> shown_;
  bool drained_ = false;
};

VideoReader::VideoReader(const fs::path& path, int64_t max_pixels)
    : decoder_(std::make_unique<Decoder>(path, max_pixels)) {}

VideoReader::~VideoReader() = default;

int64_t VideoReader::frame_count() const { return decoder_->demuxer.frame_count(); }

int64_t VideoReader::decoded() const { return decoder_->packets; }

void VideoReader::read(std::span<const int64_t> indices, const Visit& visit) {
  decoder_->read(indices, visit);
}

}  // namespace trainer
