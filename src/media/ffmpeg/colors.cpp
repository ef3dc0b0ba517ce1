#include "media/ffmpeg/colors.h"

#include <algorithm>
#include <cstring>

namespace trainer::ffmpeg {

// The display matrix takes (x, y) to (m0 x + m3 y, m1 x + m4 y).
FrameConverter::FrameConverter(const AVCodecParameters& stream) {
  const AVPacketSideData* tag = av_packet_side_data_get(
      stream.coded_side_data, stream.nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  std::array<int32_t, 9> m{};
  if (tag == nullptr || tag->size < sizeof m) return;
  std::memcpy(m.data(), tag->data, sizeof m);
  const bool transposes = std::abs(int64_t{m[1]}) > std::abs(int64_t{m[0]});
  orientation_ = {.flip_x = m[transposes ? 1 : 0] < 0,
                  .flip_y = m[transposes ? 3 : 4] < 0,
                  .transpose = transposes};
}

LazyImage FrameConverter::convert(const AVFrame& frame) {
  prepare_for(frame);
  check(sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, rgb_->data,
                  rgb_->linesize),
        "its colours cannot be converted");
  return [this](const ChooseArea& choose) {
    const Size stored{rgb_->width, rgb_->height};
    const Rect area = orientation_.stored_area(choose(orientation_.upright_size(stored)), stored);
    Image part(area.size());
    for (int y = 0; y < area.height; ++y) {
      std::copy_n(rgb_->data[0] + ptrdiff_t{area.y + y} * rgb_->linesize[0] + area.x * kChannels,
                  part.row_bytes(), part.pixel(0, y));
    }
    return orientation_.make_upright(std::move(part));
  };
}

void FrameConverter::prepare_for(const AVFrame& frame) {
  const std::array<int, 5> kind{frame.width, frame.height, frame.format, frame.colorspace,
                                frame.color_range};
  if (kind == prepared_) return;
  scaler_.reset(sws_getContext(frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
                               frame.width, frame.height, AV_PIX_FMT_RGB24, SWS_BICUBIC, nullptr,
                               nullptr, nullptr));
  if (!scaler_) throw InputError("its pixel format cannot be converted");
  const int* matrix = sws_getCoefficients(frame.colorspace);  // BT.601 if the stream does not say
  constexpr int kUnchanged = 1 << 16;
  sws_setColorspaceDetails(scaler_.get(), matrix, frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0,
                           matrix, 1, 0, kUnchanged, kUnchanged);

  // FFmpeg's own buffer, since its fast paths need padded rows.
  av_frame_unref(rgb_.get());
  rgb_->width = frame.width;
  rgb_->height = frame.height;
  rgb_->format = AV_PIX_FMT_RGB24;
  check(av_frame_get_buffer(rgb_.get(), 0), "its frames are too large");
  prepared_ = kind;
}

}  // namespace trainer::ffmpeg
