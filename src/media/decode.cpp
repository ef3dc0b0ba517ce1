#include "trainer/media/decode.h"

#include <bit>
#include <cstring>
#include <fstream>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>

#include "media/jpeg.h"
#include "trainer/core/error.h"
#include "trainer/core/files.h"
#include "trainer/media/resize.h"

namespace trainer {
namespace {

// PNG is checked before decoding because a few kilobytes of it can claim gigabytes of pixels.
void check_png_header(std::string_view bytes, const DecodeOptions& options) {
  if (!bytes.starts_with("\x89PNG") || bytes.size() < 24) return;
  const auto big_endian = [&](size_t offset) {
    uint64_t value = 0;
    for (const char byte : bytes.substr(offset, 4)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  };
  check_pixel_count(big_endian(16), big_endian(20), options);
}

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

Image decode_with_opencv(std::string_view bytes, const DecodeOptions& options) {
  static LimitingAllocator allocator;
  [[maybe_unused]] static const bool prepared = [] {
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    cv::Mat::setDefaultAllocator(&allocator);
    return true;
  }();
  check_png_header(bytes, options);
  LimitingAllocator::limit = options.max_pixels;
  LimitingAllocator::refused = {};
  std::string failure = "it is damaged, or not an image";
  cv::Mat bgr;
  try {
    const cv::_InputArray input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                static_cast<int>(bytes.size()));
    bgr = cv::imdecode(input, options.exif_orientation
                                  ? cv::IMREAD_COLOR
                                  : cv::IMREAD_COLOR | cv::IMREAD_IGNORE_ORIENTATION);
  } catch (const cv::Exception& error) {
    failure = error.err.find("CV_IO_MAX_IMAGE") == std::string::npos
                  ? "the decoder refused it: " + error.err
                  : "its header claims more pixels than data_loader.max_pixels can allow";
  }
  LimitingAllocator::limit = INT64_MAX;
  check_pixel_count(LimitingAllocator::refused.width, LimitingAllocator::refused.height, options);
  if (bgr.type() != CV_8UC3 || bgr.empty()) throw InputError("{}", failure);
  check_pixel_count(bgr.cols, bgr.rows, options);

  Image image({bgr.cols, bgr.rows});
  for (int y = 0; y < bgr.rows; ++y) {
    const uint8_t* in = bgr.ptr(y);
    uint8_t* out = image.pixel(0, y);
    for (ptrdiff_t i = 0; i < image.row_bytes(); i += kChannels) {
      std::reverse_copy(in + i, in + i + kChannels, out + i);
    }
  }
  return image;
}

}  // namespace

void check_pixel_count(uint64_t width, uint64_t height, const DecodeOptions& options) {
  if (width * height > static_cast<uint64_t>(options.max_pixels)) {
    throw InputError("its {}x{} pixels exceed data_loader.max_pixels, which is {}", width, height,
                     options.max_pixels);
  }
}

int reduction(Size size, const DecodeOptions& options) {
  if (options.shrink_to == 0) return 1;
  const unsigned most = std::clamp(std::min(size.width, size.height) / options.shrink_to, 1, 8);
  return static_cast<int>(std::bit_floor(most));
}

Image decode_image(std::string_view bytes, const DecodeOptions& options, const ChooseArea& choose) {
  if (bytes.empty()) throw InputError("the file is empty");
  if (bytes.starts_with("\xff\xd8\xff")) return decode_jpeg(bytes, options, choose);
  Image image = decode_with_opencv(bytes, options);
  if (const int by = reduction(image.size(), options); by > 1) {
    const Size reduced{(image.width() + by - 1) / by, (image.height() + by - 1) / by};
    image = resize(image, reduced, Rect::whole(reduced), Interpolation::kBicubic);
  }
  const Rect area = choose(image.size());
  return area.size() == image.size() ? std::move(image) : image.crop(area);
}

std::vector<uint8_t> encode_image(const Image& image, const std::string& extension) {
  cv::Mat bgr(image.height(), image.width(), CV_8UC3);
  std::memcpy(bgr.data, image.bytes().data(), image.bytes().size());
  for (cv::Vec3b& pixel : cv::Mat_<cv::Vec3b>(bgr)) std::swap(pixel[0], pixel[2]);
  std::vector<uint8_t> bytes;
  if (!cv::imencode(extension, bgr, bytes)) throw Error("cannot encode a {} image", extension);
  return bytes;
}

void save_image(const fs::path& path, const Image& image) {
  const std::vector<uint8_t> bytes = encode_image(image, path.extension());
  std::ofstream file(path, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush())
    throw Error("cannot write {}", path);
}

}  // namespace trainer
