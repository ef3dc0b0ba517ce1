// Picks a picture's reader by its content. OpenCV reads what has no file of its own here.

#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>

#include "core/error.h"
#include "core/placeholders.h"
#include "core/text.h"
#include "media/jpeg.h"
#include "media/raster.h"

namespace trainer {
namespace {

// OpenCV cannot read a header alone, so the limit is enforced where it asks for a picture's memory.
class LimitingAllocator final : public cv::MatAllocator {
 public:
  static inline thread_local int64_t limit = INT64_MAX;
  static inline thread_local Size refused;

  cv::UMatData* allocate(int dims, const int* sizes, int type, void* data, size_t* step,
                         cv::AccessFlag flags, cv::UMatUsageFlags usage) const override {
    if (dims == 2 && sizes[0] > 1 && Size{sizes[1], sizes[0]}.area() > limit) {
      refused = {sizes[1], sizes[0]};
      CV_Error(cv::Error::StsNoMem, "too many pixels");
    }
    return cv::Mat::getStdAllocator()->allocate(dims, sizes, type, data, step, flags, usage);
  }
  bool allocate(cv::UMatData* data, cv::AccessFlag flags, cv::UMatUsageFlags usage) const override {
    return cv::Mat::getStdAllocator()->allocate(data, flags, usage);
  }
  void deallocate(cv::UMatData* data) const override {
    cv::Mat::getStdAllocator()->deallocate(data);
  }
};

// OpenCV paints a GIF's transparent pixels over. Without the flag, they keep their palette colour.
std::string without_transparency(std::string gif) {
  const auto byte = [&](size_t at) { return at < gif.size() ? static_cast<uint8_t>(gif[at]) : 0; };
  size_t at = 13 + ((byte(10) & 0x80) != 0 ? 6 << (byte(10) & 7) : 0);  // past the palette
  while (byte(at) == '!') {
    if (byte(at + 1) == 0xf9 && at + 3 < gif.size()) gif[at + 3] &= ~1;
    for (at += 2; byte(at) != 0;) at += byte(at) + 1;
    ++at;
  }
  return gif;
}

// The value of white in PGM and PPM, which OpenCV heeds only for small numbers written as text.
std::optional<int> netpbm_white(std::string_view bytes) {
  if (bytes.size() < 3 || bytes[0] != 'P' ||
      std::string_view("2356").find(bytes[1]) == std::string_view::npos)
    return std::nullopt;
  std::vector<int> numbers;
  for (size_t at = 2; numbers.size() < 3 && at < bytes.size(); ++at) {
    const size_t end = std::min(bytes.find_first_not_of("0123456789", at), bytes.size());
    if (end > at) numbers.push_back(parse_number<int>(bytes.substr(at, end - at)).value_or(0));
    at = bytes.substr(end).starts_with('#') ? std::min(bytes.find('\n', end), bytes.size()) : end;
  }
  if (numbers.size() < 3 || numbers[2] == 0) return std::nullopt;
  return bytes[1] < '5' ? std::max(numbers[2], 255) : numbers[2];
}

double white_of(std::string_view bytes, const cv::Mat& bands) {
  if (const std::optional<int> white = netpbm_white(bytes)) return *white;
  if (bands.depth() != CV_16U) return bands.depth() == CV_8U ? 255 : 1;
  // AVIF's 10 or 12 bits come as they are, and its box of pixel information has their number.
  const size_t box = bytes.substr(4).starts_with("ftyp") ? bytes.find("pixi") : bytes.size();
  return box < bytes.size() - 10 && bytes[box + 9] == 10 ? 1023
                                                         : (box < bytes.size() ? 4095 : 65535);
}

Raster read_with_opencv(std::string_view bytes, const DecodeOptions& options, bool whole) {
  static LimitingAllocator allocator;
  [[maybe_unused]] static const bool prepared = [] {
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    cv::Mat::setDefaultAllocator(&allocator);
    return true;
  }();
  LimitingAllocator::limit = options.max_pixels;
  LimitingAllocator::refused = {};
  const std::optional<std::string_view> stand_in = describe_placeholder(bytes);
  std::string failure =
      stand_in ? fmt::format("not an image: {}", *stand_in) : "it is damaged, or not an image";
  cv::Mat bands;
  std::vector<int> kinds;
  std::vector<cv::Mat> metadata;
  try {
    const cv::_InputArray input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                static_cast<int>(bytes.size()));
    const int upright = options.exif_orientation ? 0 : cv::IMREAD_IGNORE_ORIENTATION;
    bands = whole ? cv::imdecodeWithMetadata(input, kinds, metadata, cv::IMREAD_UNCHANGED)
                  : cv::imdecode(input, cv::IMREAD_COLOR | upright);
  } catch (const cv::Exception& error) {
    failure = error.err.find("CV_IO_MAX_IMAGE") == std::string::npos
                  ? "the decoder refused it: " + error.err
                  : "its header claims more pixels than data_loader.max_pixels can allow";
  }
  LimitingAllocator::limit = INT64_MAX;
  check_pixel_count(LimitingAllocator::refused.width, LimitingAllocator::refused.height, options);
  if (bands.empty() || bands.channels() > 4) throw InputError("{}", failure);
  check_pixel_count(bands.cols, bands.rows, options);

  Raster raster = Raster::of_bands(bands, {0, white_of(bytes, bands)});
  if (raster.colors.channels() == 3) {
    const cv::Mat bgr = std::exchange(raster.colors, cv::Mat(bands.size(), raster.colors.type()));
    cv::mixChannels(bgr, raster.colors, {0, 2, 1, 1, 2, 0});
  }
  for (size_t i = 0; i < std::min(kinds.size(), metadata.size()); ++i) {
    if (kinds[i] == cv::IMAGE_METADATA_EXIF)
      raster.orientation = Orientation::from_tiff({metadata[i].ptr<char>(), metadata[i].total()});
  }
  return raster;
}

}  // namespace

Raster read_raster(std::string_view bytes, const DecodeOptions& options, bool whole) {
  if (bytes.starts_with("\x89PNG")) return read_png(bytes, options);
  if (bytes.starts_with("II") || bytes.starts_with("MM")) {
    if (std::optional<Raster> raster = read_tiff(bytes, options)) return *raster;
  }
  if (bytes.size() > 12 && bytes.substr(4).starts_with("ftyp")) {
    const std::string_view brands =
        bytes.substr(8, std::max(static_cast<uint8_t>(bytes[3]) - 8, 4));
    const auto has = [&](const char* brand) {
      return brands.find(brand) != std::string_view::npos;
    };
    if (!has("avif") && !has("avis") && (has("hei") || has("mif1")))
      return read_heic(bytes, options);
    DecodeOptions as_stored = options;
    as_stored.exif_orientation = false;
    Raster raster = read_with_opencv(bytes, as_stored, whole);
    raster.orientation = Orientation::from_boxes(bytes);
    return raster;
  }
  if (bytes.starts_with("GIF") && !whole)
    return read_with_opencv(without_transparency(std::string(bytes)), options, whole);
  return read_with_opencv(bytes, options, whole || netpbm_white(bytes));
}

}  // namespace trainer
