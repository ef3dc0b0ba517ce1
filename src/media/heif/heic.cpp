#include <libheif/heif.h>
#include <libheif/heif_properties.h>

#include "core/error.h"
#include "media/jpeg.h"
#include "media/raster.h"

namespace trainer {
namespace {

void require_heic(const heif_error& error) {
  if (error.code == heif_error_Ok) return;
  if (error.code == heif_error_Memory_allocation_error &&
      error.subcode != heif_suberror_Security_limit_exceeded)
    throw std::bad_alloc();
  throw InputError("the HEIC file is damaged or unusual: {}", error.message);
}

// Crops, turns and mirrors as the file's boxes say, which overrule EXIF. libheif 1.19 would garble
// a picture that it both crops and turns.
cv::Mat transformed(cv::Mat bands, const heif_context* context, heif_item_id item) {
  std::array<heif_property_id, 8> steps{};
  const int count =
      heif_item_get_transformation_properties(context, item, steps.data(), steps.size());
  for (const heif_property_id step : std::span(steps).first(count)) {
    const heif_item_property_type type = heif_item_get_property_type(context, item, step);
    if (type == heif_item_property_type_transform_crop) {
      int left = 0;
      int top = 0;
      int right = 0;
      int bottom = 0;
      heif_item_get_property_transform_crop_borders(context, item, step, bands.cols, bands.rows,
                                                    &left, &top, &right, &bottom);
      if (std::min({left, top, right, bottom}) < 0 || left >= bands.cols - right ||
          top >= bands.rows - bottom)
        throw InputError("the HEIC file is damaged: it is cropped to nothing");
      bands = bands(cv::Range(top, bands.rows - bottom), cv::Range(left, bands.cols - right));
    } else if (type == heif_item_property_type_transform_mirror) {
      const auto direction = heif_item_get_property_transform_mirror(context, item, step);
      cv::flip(std::exchange(bands, {}), bands,
               direction == heif_transform_mirror_direction_horizontal ? 1 : 0);
    } else if (const int degrees =
                   heif_item_get_property_transform_rotation_ccw(context, item, step);
               degrees > 0) {
      cv::rotate(std::exchange(bands, {}), bands,
                 cv::ROTATE_90_COUNTERCLOCKWISE + 1 - degrees / 90);
    }
  }
  return bands;
}

}  // namespace

Raster read_heic(std::string_view bytes, const DecodeOptions& options) {
  [[maybe_unused]] static const heif_error prepared = heif_init(nullptr);
  const std::unique_ptr<heif_context, decltype(&heif_context_free)> context(heif_context_alloc(),
                                                                            heif_context_free);
  heif_context_set_max_decoding_threads(context.get(), 0);  // the loader has its own
  require_heic(heif_context_read_from_memory_without_copy(context.get(), bytes.data(), bytes.size(),
                                                          nullptr));

  heif_image_handle* handle = nullptr;
  require_heic(heif_context_get_primary_image_handle(context.get(), &handle));
  const std::shared_ptr<heif_image_handle> held_handle(handle, heif_image_handle_release);
  check_pixel_count(heif_image_handle_get_ispe_width(handle),
                    heif_image_handle_get_ispe_height(handle), options);

  const std::shared_ptr<heif_decoding_options> as_stored(heif_decoding_options_alloc(),
                                                         heif_decoding_options_free);
  as_stored->ignore_transformations = 1;
  const bool has_alpha = heif_image_handle_has_alpha_channel(handle) != 0;
  heif_image* image = nullptr;
  require_heic(heif_decode_image(
      handle, &image, heif_colorspace_RGB,
      has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB, as_stored.get()));
  const std::shared_ptr<heif_image> held_image(image, heif_image_release);
  int stride = 0;
  uint8_t* pixels = heif_image_get_plane(image, heif_channel_interleaved, &stride);
  if (pixels == nullptr) throw InputError("the HEIC file has no pixels");
  const cv::Mat bands(heif_image_get_height(image, heif_channel_interleaved),
                      heif_image_get_width(image, heif_channel_interleaved),
                      has_alpha ? CV_8UC4 : CV_8UC3, pixels, stride);
  return Raster::of_bands(
      transformed(bands, context.get(), heif_image_handle_get_item_id(handle)).clone(), {0, 255});
}

}  // namespace trainer
