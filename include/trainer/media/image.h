#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace trainer {

inline constexpr ptrdiff_t kChannels = 3;

using Color = std::array<uint8_t, kChannels>;

struct Size {
  int width = 0;
  int height = 0;

  int64_t area() const { return static_cast<int64_t>(width) * height; }
  bool operator==(const Size&) const = default;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  static Rect whole(Size size) { return {0, 0, size.width, size.height}; }
  Size size() const { return {width, height}; }
  /// The part that also lies in `other`; it may be empty.
  Rect intersect(const Rect& other) const;
  bool operator==(const Rect&) const = default;
};

/// 8-bit RGB pixels, row after row without gaps.
class Image {
 public:
  /// Readable bytes after the last pixel, so that SIMD loads need no special case there.
  static constexpr size_t kSlack = 64;

  Image() = default;
  /// Allocates an image without initialising its pixels.
  explicit Image(Size size);
  Image(Size size, Color fill);

  Size size() const { return size_; }
  int width() const { return size_.width; }
  int height() const { return size_.height; }
  ptrdiff_t row_bytes() const { return size_.width * kChannels; }

  uint8_t* pixel(int x, int y) { return data_.get() + y * row_bytes() + x * kChannels; }
  const uint8_t* pixel(int x, int y) const { return data_.get() + y * row_bytes() + x * kChannels; }
  std::span<uint8_t> bytes() { return {data_.get(), pixel(0, height())}; }
  std::span<const uint8_t> bytes() const { return {data_.get(), pixel(0, height())}; }

  /// A copy of `area`. Whatever lies outside the image is black.
  Image crop(const Rect& area) const;
  Image clone() const { return crop(Rect::whole(size_)); }
  void fill(const Rect& area, Color color);
  void flip_horizontally();
  void flip_vertically();
  Image transposed() const;

 private:
  Size size_;
  std::unique_ptr<uint8_t[]> data_;  // NOLINT(*-avoid-c-arrays): a vector would zero the pixels
};

}  // namespace trainer
