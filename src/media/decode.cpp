#include "media/decode.h"

#include <bit>
#include <cstring>
#include <fstream>
#include <opencv2/imgcodecs.hpp>

#include "core/error.h"
#include "core/faults.h"
#include "core/files.h"
#include "media/jpeg.h"
#include "media/raster.h"
#include "trainer/media/resize.h"

namespace trainer {
namespace {

Image decode_part(std::string_view bytes, const DecodeOptions& options, const ChooseArea& choose) {
  if (bytes.starts_with("\xff\xd8\xff")) {
    Image image = decode_jpeg(bytes, options, choose);
    if (!options.value_range) return image;
    return Raster{cv::Mat(image.height(), image.width(), CV_8UC3, image.pixel(0, 0))}.to_image(
        options);
  }
  Image image = read_raster(bytes, options, /*whole=*/options.value_range || options.background)
                    .to_image(options);
  if (const int by = reduction(image.size(), options); by > 1) {
    const Size reduced{(image.width() + by - 1) / by, (image.height() + by - 1) / by};
    image = resize(image, reduced, Rect::whole(reduced), Interpolation::kBicubic);
  }
  const Rect area = choose(image.size());
  return area.size() == image.size() ? std::move(image) : image.crop(area);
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
  try {
    return rethrowing_bad_alloc([&] { return decode_part(bytes, options, choose); });
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
    throw InputError("the decoder refused it: {}", error.err);
  }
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
