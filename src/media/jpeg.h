#pragma once

#include "media/decode.h"

namespace trainer {

Image decode_jpeg(std::string_view bytes, const DecodeOptions& options, const ChooseArea& choose);

/// Throws InputError for a picture above the limit.
void check_pixel_count(uint64_t width, uint64_t height, const DecodeOptions& options);

/// What `options` divide a picture's sides by: 1, 2, 4 or 8.
int reduction(Size size, const DecodeOptions& options);

}  // namespace trainer
