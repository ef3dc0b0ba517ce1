#include "trainer/media/image.h"

#include <algorithm>
#include <cstring>

namespace trainer {

Rect Rect::intersect(const Rect& other) const {
  const int left = std::max(x, other.x);
  const int top = std::max(y, other.y);
  const int right = std::min(x + width, other.x + other.width);
  const int bottom = std::min(y + height, other.y + other.height);
  return right > left && bottom > top ? Rect{left, top, right - left, bottom - top} : Rect{};
}

Image::Image(Size size) : size_(size), data_(new uint8_t[size.area() * kChannels + kSlack]) {}

Image::Image(Size size, Color fill) : Image(size) { this->fill(Rect::whole(size), fill); }

Image Image::crop(const Rect& area) const {
  const Rect inside = area.intersect(Rect::whole(size_));
  Image result = inside == area ? Image(area.size()) : Image(area.size(), Color{});
  for (int y = inside.y; y < inside.y + inside.height; ++y) {
    std::memcpy(result.pixel(inside.x - area.x, y - area.y), pixel(inside.x, y),
                inside.width * kChannels);
  }
  return result;
}

void Image::fill(const Rect& area, Color color) {
  const Rect inside = area.intersect(Rect::whole(size_));
  for (int y = inside.y; y < inside.y + inside.height; ++y) {
    uint8_t* row = pixel(inside.x, y);
    for (int x = 0; x < inside.width; ++x) std::memcpy(row + x * kChannels, &color, kChannels);
  }
}

void Image::flip_horizontally() {
  Image original({width(), 1});
  const uint8_t* first = original.pixel(0, 0);
  for (int y = 0; y < height(); ++y) {
    uint8_t* target = pixel(0, y);
    std::copy_n(target, row_bytes(), original.pixel(0, 0));
    // One move of four bytes is faster, and the next pixel overwrites the spare one.
    for (const uint8_t* source = original.pixel(width() - 1, 0); source > first;
         source -= kChannels) {
      std::memcpy(target, source, 4);
      target += kChannels;
    }
    std::memcpy(target, first, kChannels);
  }
}

void Image::flip_vertically() {
  for (int y = 0; y < height() / 2; ++y) {
    std::swap_ranges(pixel(0, y), pixel(0, y + 1), pixel(0, height() - 1 - y));
  }
}

Image Image::transposed() const {
  Image result({height(), width()});
  for (int y = 0; y < height(); ++y) {
    for (int x = 0; x < width(); ++x) std::memcpy(result.pixel(y, x), pixel(x, y), kChannels);
  }
  return result;
}

}  // namespace trainer
