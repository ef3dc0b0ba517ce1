#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "trainer/media/image.h"

namespace trainer {

struct DecodeOptions {
  bool exif_orientation = true;
  int64_t max_pixels = 200'000'000;
  /// Halves a picture up to three times, while its short side stays at least this. 0 is off.
  int shrink_to = 0;
  /// The sample values that are black and white. Unset: those of the file's type, 0 and 1 for
  /// floats.
  std::optional<std::array<double, 2>> value_range{};
  /// The colour behind transparency. Unset: transparency is dropped.
  std::optional<Color> background{};
};

/// Given the upright picture's size, picks the part to decode, which must lie inside it.
using ChooseArea = std::function<Rect(Size)>;

/// A picture that is not decoded yet. A transform asks for just the part that it needs.
using LazyImage = std::function<Image(const ChooseArea&)>;

inline constexpr size_t kMaxImageFileBytes = 1 << 30;

/// Decodes part of a picture to RGB. The content picks the decoder; of a JPEG, only the blocks
/// that the part touches are reconstructed. Throws InputError, which says what is wrong.
Image decode_image(std::string_view bytes, const DecodeOptions& options = {},
                   const ChooseArea& choose = Rect::whole);

/// Encodes an image in the format of this extension, such as ".jpg".
std::vector<uint8_t> encode_image(const Image& image, const std::string& extension);
/// Writes an image in the format of the file's extension.
void save_image(const std::filesystem::path& path, const Image& image);

}  // namespace trainer
