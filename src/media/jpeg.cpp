#include "media/jpeg.h"

#include <algorithm>
#include <csetjmp>
#include <cstdio>  // jpeglib.h uses FILE without including it
#include <cstring>
#include <vector>

#include <jpeglib.h>
// After jpeglib.h, whose settings decide the numbering of the messages.
#include <jerror.h>

#include "core/error.h"
#include "media/exif.h"

namespace trainer {
namespace {

// Chroma upsampling reads neighbouring samples. With this margin around it, a crop has the very
// pixels that decoding the whole picture gives.
constexpr int kUpsamplingMargin = 4;

// Adobe stores CMYK inverted, and everyone follows it.
void cmyk_to_rgb(const uint8_t* in, int pixels, uint8_t* out) {
  for (int x = 0; x < pixels; ++x, in += 4) {
    for (int channel = 0; channel < kChannels; ++channel)
      *out++ = (in[channel] * in[3] + 127) / 255;
  }
}

class JpegReader {
 public:
  JpegReader() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = leave;
    // Like Pillow, put up with every warning except that the pixels end early. libjpeg makes up
    // a missing end marker, and warns once more if it needed what should have come before that.
    errors_.emit_message = [](j_common_ptr info, int level) {
      bool& ended = static_cast<JpegReader*>(info->client_data)->ended_;
      if (level >= 0) return;
      if (ended) leave(info);
      ended = info->err->msg_code == JWRN_JPEG_EOF;
    };
    guarded([&] { jpeg_create_decompress(&info_); });
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  Size read_header(std::string_view bytes) {
    guarded([&] {
      jpeg_mem_src(&info_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
      jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&info_, TRUE);
    });
    return {static_cast<int>(info_.image_width), static_cast<int>(info_.image_height)};
  }

  /// The inverse DCT then yields fewer pixels, which is far cheaper than resizing afterwards.
  Size reduce(int factor) {
    info_.scale_denom = factor;
    guarded([&] { jpeg_calc_output_dimensions(&info_); });
    return {static_cast<int>(info_.output_width), static_cast<int>(info_.output_height)};
  }

  Orientation orientation() const {
    Orientation in_xmp;
    for (auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view segment(reinterpret_cast<const char*>(marker->data),
                                     marker->data_length);
      if (const Orientation in_exif = Orientation::from_exif(segment); in_exif.is_stated)
        return in_exif;
      if (segment.starts_with("http") && !in_xmp.is_stated) in_xmp = Orientation::from_xmp(segment);
    }
    return in_xmp;
  }

  Image read_area(const Rect& area, bool verify_rest) {
    const bool cmyk = info_.num_components == 4;
    info_.out_color_space = cmyk ? JCS_CMYK : JCS_RGB;
    JDIMENSION left = std::max(0, area.x - kUpsamplingMargin);
    JDIMENSION width =
        std::min<JDIMENSION>(info_.output_width, area.x + area.width + kUpsamplingMargin) - left;
    Image image(area.size());
    std::vector<uint8_t> line(size_t{4} * info_.image_width + Image::kSlack);
    guarded([&] {
      jpeg_start_decompress(&info_);
      jpeg_crop_scanline(&info_, &left, &width);  // widens the range to whole blocks
      jpeg_skip_scanlines(&info_, area.y);
      // To an aligned row libjpeg-turbo writes past the cache, and reading it back is slow.
      uint8_t* row = line.data() + 1;
      const uint8_t* wanted = row + static_cast<size_t>(area.x - left) * info_.output_components;
      for (int y = 0; y < area.height; ++y) {
        jpeg_read_scanlines(&info_, &row, 1);
        if (cmyk) {
          cmyk_to_rgb(wanted, area.width, image.pixel(0, y));
        } else {
          std::memcpy(image.pixel(0, y), wanted, image.row_bytes());
        }
      }
      while (verify_rest && info_.output_scanline < info_.output_height) {
        jpeg_read_scanlines(&info_, &row, 1);
      }
    });
    if (ended_ && lacks_scans()) throw InputError("the JPEG is truncated");
    return image;
  }

 private:
  // A file that is cut between two scans decodes without a warning, as does arithmetic coding.
  bool lacks_scans() const {
    for (int i = 0; i < info_.num_components; ++i) {
      if (info_.comp_info[i].quant_table == nullptr ||
          (info_.progressive_mode != 0 && std::ranges::count(info_.coef_bits[i], 0) < DCTSIZE2))
        return true;
    }
    return info_.arith_code != 0;
  }

  // NOLINTBEGIN(*-setjmp-longjmp)
  // libjpeg is C, so errors leave it by longjmp. `calls` must own nothing that needs destroying.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(exit_) != 0) {
      if (ended_) throw InputError("the JPEG is truncated");
      std::array<char, JMSG_LENGTH_MAX> message{};
      errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message.data());
      throw InputError("the JPEG is damaged: {}", message.data());
    }
    calls();
  }

  [[noreturn]] static void leave(j_common_ptr info) {
    std::longjmp(static_cast<JpegReader*>(info->client_data)->exit_, 1);
  }
  // NOLINTEND(*-setjmp-longjmp)

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf exit_{};
  bool ended_ = false;
};

}  // namespace

Image decode_jpeg(std::string_view bytes, const DecodeOptions& options, const ChooseArea& choose) {
  JpegReader reader;
  const Size full = reader.read_header(bytes);
  check_pixel_count(full.width, full.height, options);
  const Size stored = reader.reduce(reduction(full, options));
  const Orientation orientation = options.exif_orientation ? reader.orientation() : Orientation{};
  const Rect area = orientation.stored_area(choose(orientation.upright_size(stored)), stored);
  // Without the end marker the file may be cut short, and a crop above the cut would hide that.
  const bool verify_rest = !bytes.ends_with("\xff\xd9");
  return orientation.make_upright(reader.read_area(area, verify_rest));
}

}  // namespace trainer
