#include "media/ffmpeg/handles.h"
#include "media/video.h"

namespace trainer {

void save_video(const fs::path& path, std::span<const Image> frames) {
  using namespace ffmpeg;
  silence();
  const std::string failure = fmt::format("cannot write {}", path);
  const std::string url = "file:" + path.string();
  const Size size = frames.front().size();

  AVFormatContext* allocated = nullptr;
  check(avformat_alloc_output_context2(&allocated, nullptr, nullptr, url.c_str()), failure);
  const auto release = [](AVFormatContext* context) {
    avio_closep(&context->pb);
    avformat_free_context(context);
  };
  const std::unique_ptr<AVFormatContext, decltype(release)> output(allocated, release);

  const Codec codec(avcodec_alloc_context3(avcodec_find_encoder(AV_CODEC_ID_MPEG4)));
  const Frame frame(av_frame_alloc());
  frame->width = codec->width = size.width;
  frame->height = codec->height = size.height;
  frame->format = codec->pix_fmt = AV_PIX_FMT_YUV420P;
  frame->quality = 2 * FF_QP2LAMBDA;
  codec->flags |= AV_CODEC_FLAG_QSCALE | AV_CODEC_FLAG_GLOBAL_HEADER;
  codec->time_base = {1, 8};
  check(avcodec_open2(codec.get(), nullptr, nullptr), failure);
  check(av_frame_get_buffer(frame.get(), 0), failure);
  AVStream* stream = avformat_new_stream(output.get(), nullptr);
  check(avcodec_parameters_from_context(stream->codecpar, codec.get()), failure);
  check(avio_open(&output->pb, url.c_str(), AVIO_FLAG_WRITE), failure);
  check(avformat_write_header(output.get(), nullptr), failure);

  const Packet packet(av_packet_alloc());
  const auto encode = [&](const AVFrame* next) {
    check(avcodec_send_frame(codec.get(), next), failure);
    while (avcodec_receive_packet(codec.get(), packet.get()) == 0) {
      packet->duration = 1;
      av_packet_rescale_ts(packet.get(), codec->time_base, stream->time_base);
      check(av_interleaved_write_frame(output.get(), packet.get()), failure);
    }
  };
  const Scaler scaler(sws_getContext(size.width, size.height, AV_PIX_FMT_RGB24, size.width,
                                     size.height, codec->pix_fmt, SWS_BICUBIC, nullptr, nullptr,
                                     nullptr));
  frame->pts = 0;
  for (const Image& image : frames) {
    check(av_frame_make_writable(frame.get()), failure);
    const std::array<const uint8_t*, 4> planes{image.bytes().data()};
    const std::array<int, 4> strides{static_cast<int>(image.row_bytes())};
    check(sws_scale(scaler.get(), planes.data(), strides.data(), 0, size.height, frame->data,
                    frame->linesize),
          failure);
    encode(frame.get());
    ++frame->pts;
  }
  encode(nullptr);
  check(av_write_trailer(output.get()), failure);
}

}  // namespace trainer
