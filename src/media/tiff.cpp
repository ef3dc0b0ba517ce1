#include <tiffio.h>

#include <cmath>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "media/jpeg.h"
#include "media/raster.h"

namespace trainer {
namespace {

constexpr int kMaxBands = 512;
constexpr int64_t kMaxBlockBytes = int64_t{1} << 31;

struct SampleType {
  int format;
  int bits;
  /// The matching OpenCV depth, such as CV_8U.
  int depth;
  std::array<double, 2> range;
};

constexpr auto kSampleTypes = std::to_array<SampleType>({
    {SAMPLEFORMAT_UINT, 8, CV_8U, {0, UINT8_MAX}},
    {SAMPLEFORMAT_UINT, 16, CV_16U, {0, UINT16_MAX}},
    {SAMPLEFORMAT_UINT, 32, CV_32S, {0, UINT32_MAX}},
    {SAMPLEFORMAT_INT, 8, CV_8S, {INT8_MIN, INT8_MAX}},
    {SAMPLEFORMAT_INT, 16, CV_16S, {INT16_MIN, INT16_MAX}},
    {SAMPLEFORMAT_INT, 32, CV_32S, {INT32_MIN, INT32_MAX}},
    {SAMPLEFORMAT_IEEEFP, 16, CV_16F, {0, 1}},
    {SAMPLEFORMAT_IEEEFP, 32, CV_32F, {0, 1}},
    {SAMPLEFORMAT_IEEEFP, 64, CV_64F, {0, 1}},
});

// A TIFF file in memory, open at one of its pages.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    const auto silence = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), silence, nullptr);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), silence, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxBlockBytes);
    tiff_.reset(TIFFClientOpenExt(
        "", "rm", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t file) -> toff_t { return static_cast<TiffFile*>(file)->bytes_.size(); },
        nullptr, nullptr, options.get()));
    if (!tiff_) throw InputError("the TIFF is damaged");
  }

  TIFF* get() const { return tiff_.get(); }

  template <class Value = uint16_t>
  Value field(uint32_t tag) const {
    Value value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  /// Moves on to the next page of the same size, past any thumbnail. False if there is none.
  bool turn_page() const {
    const auto size = [&] {
      return std::pair{field<uint32_t>(TIFFTAG_IMAGEWIDTH), field<uint32_t>(TIFFTAG_IMAGELENGTH)};
    };
    const auto wanted = size();
    for (int tried = 0; tried < 16 && TIFFReadDirectory(get()) != 0; ++tried) {
      if (size() == wanted &&
          (field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0)
        return true;
    }
    return false;
  }

  /// The value that GDAL gives to pixels without data.
  std::optional<double> no_data() const {
    const TIFFField* known = TIFFFindField(get(), TIFFTAG_GDAL_NODATA, TIFF_ANY);
    uint32_t count = 0;
    const char* text = nullptr;
    if (known == nullptr || TIFFFieldDataType(known) != TIFF_ASCII) return std::nullopt;
    if (TIFFFieldPassCount(known) == 0) {
      TIFFGetField(get(), TIFFTAG_GDAL_NODATA, &text);
    } else if (TIFFGetField(get(), TIFFTAG_GDAL_NODATA, &count, &text) == 0 || count == 0 ||
               text[count - 1] != 0) {
      return std::nullopt;
    }
    return text == nullptr ? std::nullopt : parse_number<double>(trim(text));
  }

  /// What the first band after the colours is.
  int first_extra() const {
    uint16_t count = 0;
    const uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count > 0 ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;
  }

 private:
  static tmsize_t read(thandle_t handle, void* target, tmsize_t count) {
    auto& file = *static_cast<TiffFile*>(handle);
    if (file.position_ > file.bytes_.size()) return 0;
    const size_t copied = file.bytes_.copy(static_cast<char*>(target), count, file.position_);
    file.position_ += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    auto& file = *static_cast<TiffFile*>(handle);
    if (from != SEEK_CUR) file.position_ = from == SEEK_END ? file.bytes_.size() : 0;
    return file.position_ += offset;
  }

  std::string_view bytes_;
  toff_t position_ = 0;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

// Fills `bands` with the first of the file's, from strips or tiles, interleaved or in planes.
void read_blocks(const TiffFile& file, cv::Mat& bands) {
  TIFF* tiff = file.get();
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const bool planar = file.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int64_t width = tiled ? file.field<uint32_t>(TIFFTAG_TILEWIDTH) : bands.cols;
  const int64_t height =
      tiled ? file.field<uint32_t>(TIFFTAG_TILELENGTH)
            : std::min<int64_t>(file.field<uint32_t>(TIFFTAG_ROWSPERSTRIP), bands.rows);
  const int stored = planar ? 1 : file.field(TIFFTAG_SAMPLESPERPIXEL);
  const auto row_bytes = static_cast<int64_t>(width * stored * bands.elemSize1());
  // A tile may reach past a small picture, but not by far.
  if (width * height == 0 || height > kMaxBlockBytes / row_bytes ||
      width * height > std::max<int64_t>(4 * static_cast<int64_t>(bands.total()), 1 << 22))
    throw InputError("the TIFF's strips or tiles are empty or too large");
  cv::Mat block(static_cast<int>(height), static_cast<int>(width),
                CV_MAKETYPE(bands.depth(), stored));

  for (int plane = 0; plane < (planar ? bands.channels() : 1); ++plane) {
    std::vector<int> from_to;
    for (int band = 0; band < (planar ? 1 : bands.channels()); ++band)
      from_to.insert(from_to.end(), {band, plane + band});
    for (int y = 0; y < bands.rows; y += block.rows) {
      for (int x = 0; x < bands.cols; x += block.cols) {
        const cv::Size size(std::min(block.cols, bands.cols - x),
                            std::min(block.rows, bands.rows - y));
        const tmsize_t wanted = size.height * row_bytes;
        const tmsize_t count =
            tiled
                ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane), block.data,
                                      height * row_bytes)
                : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane), block.data, wanted);
        if (count < wanted) throw InputError("the TIFF is damaged or cut short");
        const cv::Mat source = block({{}, size});
        cv::Mat target = bands({{x, y}, size});
        cv::mixChannels(&source, 1, &target, 1, from_to.data(), from_to.size() / 2);
      }
    }
  }
}

// OpenCV has no unsigned 32 bits, and overflows on an infinity.
cv::Mat as_finite_floats(const cv::Mat& bands, const SampleType& type) {
  cv::Mat floats;
  bands.convertTo(floats, CV_32F);
  for (float& value : std::span(floats.ptr<float>(), floats.total() * floats.channels())) {
    if (type.format == SAMPLEFORMAT_UINT && value < 0) value += 0x1p32F;
    if (!std::isfinite(value)) value = value > 0 ? 1 : 0;
  }
  return floats;
}

void divide_by_alpha(Raster& raster) {
  cv::Mat alpha;
  cv::merge(std::vector(raster.colors.channels(), cv::Mat(cv::max(raster.alpha, 1e-6))), alpha);
  cv::divide(raster.colors, alpha, raster.colors, raster.range[1]);
}

std::optional<Raster> read_page(const TiffFile& file, const DecodeOptions& options) {
  const auto width = file.field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  const auto height = file.field<uint32_t>(TIFFTAG_IMAGELENGTH);
  check_pixel_count(width, height, options);
  const int photometric = file.field(TIFFTAG_PHOTOMETRIC);
  const int stored = file.field(TIFFTAG_SAMPLESPERPIXEL);
  const auto* type = std::ranges::find_if(kSampleTypes, [&](const SampleType& known) {
    return std::cmp_equal(known.format, file.field(TIFFTAG_SAMPLEFORMAT)) &&
           std::cmp_equal(known.bits, file.field(TIFFTAG_BITSPERSAMPLE));
  });
  if (photometric > PHOTOMETRIC_RGB || type == kSampleTypes.end() || width * height == 0)
    return std::nullopt;
  if (stored > kMaxBands) throw InputError("it has more than {} bands", kMaxBands);

  // Three bands or more are colours, even where GDAL has tagged them as grey with extras.
  const int colors = stored >= 3 ? 3 : 1;
  const int extra = file.first_extra();
  const bool has_alpha = stored > colors && extra != EXTRASAMPLE_UNSPECIFIED;
  cv::Mat bands(static_cast<int>(height), static_cast<int>(width),
                CV_MAKETYPE(type->depth, colors + (has_alpha ? 1 : 0)));
  read_blocks(file, bands);

  Raster raster =
      Raster::of_bands(type->depth >= CV_32S ? as_finite_floats(bands, *type) : bands, type->range);
  if (has_alpha && extra == EXTRASAMPLE_ASSOCALPHA) divide_by_alpha(raster);
  raster.white_is_zero = photometric == PHOTOMETRIC_MINISWHITE;
  raster.orientation = Orientation::from_code(file.field(TIFFTAG_ORIENTATION));
  raster.no_data = file.no_data();
  return raster;
}

}  // namespace

std::optional<Raster> read_tiff(std::string_view bytes, const DecodeOptions& options) {
  const TiffFile file(bytes);
  std::optional<Raster> raster = read_page(file, options);
  // Microscopes save each channel as a page.
  std::vector<cv::Mat> bands{raster ? raster->colors : cv::Mat()};
  while (file.turn_page()) {
    const bool has_room = raster && bands[0].channels() == 1 && bands.size() < 3;
    const std::optional<Raster> page = has_room ? read_page(file, options) : std::nullopt;
    if (!page || page->colors.type() != bands[0].type()) {
      throw InputError(
          "the TIFF is a stack of pages, and only two or three grey ones can be a picture's "
          "channels; "
          "save the pages that matter");
    }
    bands.push_back(page->colors);
  }
  if (!raster || bands.size() == 1) return raster;
  bands.resize(3, cv::Mat::zeros(bands[0].size(), bands[0].type()));
  cv::merge(bands, raster->colors);
  return raster;
}

}  // namespace trainer
