#include "media/ffmpeg/demuxer.h"

#include <algorithm>
#include <utility>

#include "core/faults.h"
#include "core/folders.h"

namespace trainer::ffmpeg {
namespace {

constexpr size_t kMaxFrames = 10'000'000;
// Containers that hold their own video: no playlists, which could name other files and hosts.
constexpr const char* kContainers = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,ivf,yuv4mpegpipe,gif";

bool is_key(const AVPacket& packet) { return (packet.flags & AV_PKT_FLAG_KEY) != 0; }

bool is_shown(const AVPacket& packet, AVCodecID codec) {
  const bool hidden_reference = codec == AV_CODEC_ID_VP8 && (packet.data[0] & 0x10) == 0;
  return (packet.flags & AV_PKT_FLAG_DISCARD) == 0 && !hidden_reference;
}

int find_video(const AVFormatContext& input) {
  for (int i = 0; std::cmp_less(i, input.nb_streams); ++i) {
    const AVStream& stream = *input.streams[i];
    const bool is_cover = (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
    if (stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO && !is_cover) return i;
  }
  return -1;
}

}  // namespace

Demuxer::Demuxer(const fs::path& path) : path_(path) {
  if (!is_file(path))
    throw InputError("{}", is_folder(path) ? "it is not a file" : "No such file or directory");
  if (size_of_file(path) == 0) throw InputError("it is empty");
  open();
  for (const AVPacket* packet = nullptr; (packet = next()) != nullptr;) {
    has_times_ = has_times_ && packet->pts != AV_NOPTS_VALUE;
    if (is_shown(*packet, parameters().codec_id)) times_.push_back(packet->pts);
    if (is_key(*packet))
      keyframes_.push_back({packet->pts, packet->dts == AV_NOPTS_VALUE
                                             ? packet->pts
                                             : std::min(packet->pts, packet->dts)});
    if (std::max(times_.size(), keyframes_.size()) > kMaxFrames)
      throw InputError("it has more than {} frames", kMaxFrames);
  }
  if (times_.empty()) throw InputError("it has no frames");
  std::ranges::sort(times_);
  std::ranges::sort(keyframes_, {}, &Keyframe::time);
  has_times_ = has_times_ && std::ranges::adjacent_find(times_) == times_.end();
}

void Demuxer::open() {
  silence();
  const std::string url = "file:" + path_.string();
  input_.reset();
  AVIOContext* file = nullptr;
  if (const int error = avio_open(&file, url.c_str(), AVIO_FLAG_READ); error < 0)
    throw_read_error(path_, AVUNERROR(error));
  file_.reset(file);
  AVFormatContext* opened = avformat_alloc_context();
  if (opened == nullptr) throw std::bad_alloc();
  opened->pb = file;
  AVDictionary* options = nullptr;
  av_dict_set(&options, "protocol_whitelist", "file", 0);
  av_dict_set(&options, "format_whitelist", kContainers, 0);
  const int result = avformat_open_input(&opened, url.c_str(), nullptr, &options);
  av_dict_free(&options);
  input_.reset(opened);
  check_reads();
  check(result, "it is damaged, or not a video file");
  stream_ = find_video(*input_);
  // Probing decodes frames, so it is only for containers without a header.
  if (stream_ < 0 || parameters().width == 0) {
    check_memory(avformat_find_stream_info(opened, nullptr));
    check_reads();
    stream_ = find_video(*input_);
  }
  if (stream_ < 0) throw InputError("it has no video stream");
  for (int i = 0; std::cmp_less(i, opened->nb_streams); ++i) {
    if (i != stream_) opened->streams[i]->discard = AVDISCARD_ALL;
  }
}

// A demuxer takes a failed read for the end of the file, or for damage.
void Demuxer::check_reads() const {
  if (file_->error < 0 && file_->error != AVERROR_EOF)
    throw_read_error(path_, AVUNERROR(file_->error));
}

const Demuxer::Keyframe* Demuxer::keyframe_before(int64_t time) const {
  const auto after = std::ranges::upper_bound(keyframes_, time, {}, &Keyframe::time);
  return after == keyframes_.begin() ? nullptr : &*std::prev(after);
}

const AVPacket* Demuxer::next() {
  if (std::exchange(repeats_packet_, false)) return packet_.get();
  do {
    av_packet_unref(packet_.get());
    const int result = check_memory(av_read_frame(input_.get(), packet_.get()));
    check_reads();
    if (result < 0) return nullptr;
  } while (packet_->stream_index != stream_ || packet_->size == 0);
  return packet_.get();
}

void Demuxer::go_to(const Keyframe* keyframe) {
  repeats_packet_ = false;
  if (keyframe != nullptr &&
      av_seek_frame(input_.get(), stream_, keyframe->seek_time, AVSEEK_FLAG_BACKWARD) >= 0 &&
      find(*keyframe))
    return;
  // A file without an index may not seek, or overshoot.
  open();
  if (keyframe != nullptr && !find(*keyframe)) throw InputError("its timestamps are out of order");
}

bool Demuxer::find(const Keyframe& keyframe) {
  for (const AVPacket* packet = nullptr; (packet = next()) != nullptr;) {
    if (!is_key(*packet) || packet->pts < keyframe.time) continue;
    repeats_packet_ = packet->pts == keyframe.time;
    break;
  }
  return repeats_packet_;
}

}  // namespace trainer::ffmpeg
