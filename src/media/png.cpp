#include <png.h>

#include <csetjmp>

#include "core/error.h"
#include "media/jpeg.h"
#include "media/raster.h"

namespace trainer {
namespace {

class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      // Its warnings are about profiles and texts, which play no part here.
      : png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)),
        rest_(bytes) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, &rest_, [](png_structp png, png_bytep target, size_t count) {
      auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
      if (rest.copy(reinterpret_cast<char*>(target), count) < count)
        png_error(png, "it is cut short");
      rest.remove_prefix(count);
    });
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // ours is on their product
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Raster read(const DecodeOptions& options) {
    require([&] { png_read_info(png_, info_); });
    const auto width = static_cast<int>(png_get_image_width(png_, info_));
    const auto height = static_cast<int>(png_get_image_height(png_, info_));
    check_pixel_count(width, height, options);
    int passes = 0;
    require([&] {
      png_set_expand(png_);
      png_set_swap(png_);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const bool deep = png_get_bit_depth(png_, info_) == 16;
    cv::Mat bands(height, width, CV_MAKETYPE(deep ? CV_16U : CV_8U, png_get_channels(png_, info_)));
    require([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (int y = 0; y < height; ++y) png_read_row(png_, bands.ptr(y), nullptr);
      }
    });
    succeeds([&] { png_read_end(png_, info_); });  // only for a late EXIF: the pixels are all there

    Raster raster = Raster::of_bands(bands, {0, deep ? 65535.0 : 255.0});
    png_uint_32 size = 0;
    if (png_bytep exif = nullptr; png_get_eXIf_1(png_, info_, &size, &exif) != 0)
      raster.orientation = Orientation::from_tiff({reinterpret_cast<const char*>(exif), size});
    png_textp texts = nullptr;
    const int count = png_get_text(png_, info_, &texts, nullptr);
    for (const png_text& text : std::span(texts, count)) {
      if (!raster.orientation.is_stated && text.key == std::string_view("XML:com.adobe.xmp") &&
          text.text != nullptr)
        raster.orientation = Orientation::from_xmp(text.text);
    }
    return raster;
  }

 private:
  // NOLINTBEGIN(*-setjmp-longjmp)
  // libpng is C, so errors leave it by longjmp. `calls` must own nothing that needs destroying.
  template <class Calls>
  bool succeeds(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    calls();
    return true;
  }
  // NOLINTEND(*-setjmp-longjmp)

  template <class Calls>
  void require(const Calls& calls) {
    if (!succeeds(calls)) throw InputError("the PNG is damaged: {}", failure_.data());
  }

  static void leave(png_structp png, png_const_charp message) {
    auto& failure = static_cast<PngReader*>(png_get_error_ptr(png))->failure_;
    std::string_view(message).copy(failure.data(), failure.size() - 1);
    png_longjmp(png, 1);
  }

  std::array<char, 200> failure_{};
  png_structp png_;
  png_infop info_;
  std::string_view rest_;
};

}  // namespace

Raster read_png(std::string_view bytes, const DecodeOptions& options) {
  return PngReader(bytes).read(options);
}

}  // namespace trainer
