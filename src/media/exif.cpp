#include "media/exif.h"

#include <algorithm>
#include <array>
#include <utility>

namespace trainer {
namespace {

constexpr std::string_view kExifMagic("Exif\0\0", 6);
constexpr size_t kOrientationTag = 0x0112;
constexpr size_t kEntryBytes = 12;

// An unsigned number in the byte order that the TIFF header names; 0 past the end.
size_t read_number(std::string_view tiff, size_t offset, size_t bytes) {
  if (offset + bytes > tiff.size()) return 0;
  size_t value = 0;
  for (size_t i = 0; i < bytes; ++i) {
    const size_t at = offset + (tiff[0] == 'M' ? i : bytes - 1 - i);
    value = value << 8 | static_cast<uint8_t>(tiff[at]);
  }
  return value;
}

// The content of the first box of this type among those in a row; empty if there is none.
std::string_view box_of(std::string_view boxes, std::string_view type) {
  while (boxes.size() >= 8) {
    size_t size = 0;
    for (const char byte : boxes.substr(0, 4)) size = size << 8 | static_cast<uint8_t>(byte);
    if (size < 8 || size > boxes.size()) break;
    if (boxes.substr(4, 4) == type) return boxes.substr(8, size - 8);
    boxes.remove_prefix(size);
  }
  return {};
}

}  // namespace

Orientation Orientation::from_exif(std::string_view segment) {
  return segment.starts_with(kExifMagic) ? from_tiff(segment) : Orientation{};
}

Orientation Orientation::from_tiff(std::string_view tiff) {
  if (tiff.starts_with(kExifMagic)) tiff.remove_prefix(kExifMagic.size());
  const size_t directory = read_number(tiff, 4, 4);
  const size_t entries = read_number(tiff, directory, 2);
  for (size_t i = 0; i < entries; ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (read_number(tiff, entry, 2) == kOrientationTag)
      return from_code(read_number(tiff, entry + 8, 2));
  }
  return {};
}

Orientation Orientation::from_xmp(std::string_view packet) {
  for (const std::string_view start :
       {"tiff:Orientation=\"", "tiff:Orientation='", "tiff:Orientation>"}) {
    const size_t at = packet.find(start);
    if (at != std::string_view::npos && at + start.size() < packet.size())
      return from_code(packet[at + start.size()] - '0');
  }
  return {};
}

Orientation Orientation::from_boxes(std::string_view file) {
  const std::string_view meta = box_of(file, "meta");
  const std::string_view properties =
      box_of(box_of(meta.substr(std::min<size_t>(4, meta.size())), "iprp"), "ipco");
  const std::string_view rotation = box_of(properties, "irot");
  const std::string_view mirror = box_of(properties, "imir");
  // EXIF's codes for 0 to 3 quarter turns to the left, and then no mirror, or one about either
  // axis.
  constexpr std::array<std::array<size_t, 3>, 4> kCodes{
      {{1, 4, 2}, {8, 5, 7}, {3, 2, 4}, {6, 7, 5}}};
  return from_code(kCodes.at(rotation.empty() ? 0 : rotation[0] & 3)
                       .at(mirror.empty() ? 0 : 1 + (mirror[0] & 1)));
}

Orientation Orientation::from_code(size_t code) {
  return {.flip_x = code == 2 || code == 3 || code == 7 || code == 8,
          .flip_y = code == 3 || code == 4 || code == 6 || code == 7,
          .transpose = code >= 5 && code <= 8,
          .is_stated = true};
}

Size Orientation::upright_size(Size stored) const {
  return transpose ? Size{stored.height, stored.width} : stored;
}

Rect Orientation::stored_area(Rect upright, Size stored) const {
  Rect area = transpose ? Rect{upright.y, upright.x, upright.height, upright.width} : upright;
  if (flip_x) area.x = stored.width - area.x - area.width;
  if (flip_y) area.y = stored.height - area.y - area.height;
  return area;
}

Image Orientation::make_upright(Image stored) const {
  if (flip_x) stored.flip_horizontally();
  if (flip_y) stored.flip_vertically();
  return transpose ? stored.transposed() : std::move(stored);
}

}  // namespace trainer
