#pragma once

#include <string_view>

#include "trainer/media/image.h"

namespace trainer {

/// How stored pixels become the upright picture: flip them as told, then transpose.
struct Orientation {
  bool flip_x = false;
  bool flip_y = false;
  bool transpose = false;
  /// Whether the file said anything of it.
  bool is_stated = false;

  /// Reads the payload of a JPEG's APP1 segment. Without a readable tag, the picture is upright.
  static Orientation from_exif(std::string_view segment);
  /// Reads EXIF data as formats other than JPEG hold it: a TIFF header and its tags.
  static Orientation from_tiff(std::string_view tiff);
  /// Reads an XMP packet, which Pillow heeds where EXIF says nothing.
  static Orientation from_xmp(std::string_view packet);
  /// Reads the boxes irot and imir of an AVIF file, which overrule its EXIF data.
  static Orientation from_boxes(std::string_view file);
  /// Interprets the value of EXIF's orientation tag.
  static Orientation from_code(size_t code);

  Size upright_size(Size stored) const;
  /// The stored pixels that show `upright`.
  Rect stored_area(Rect upright, Size stored) const;
  Image make_upright(Image stored) const;
};

}  // namespace trainer
