#include "augment/transform.h"

#include <algorithm>
#include <cmath>

#include "augment/color.h"

namespace trainer {
namespace {

// Ties go to the even number, as with Python's round().
int round_even(double value) { return static_cast<int>(std::nearbyint(std::min(value, 2e9))); }

// Where a centred `size` starts in `side`; torchvision rounds the other way when it pads.
int centered_start(int side, int size) {
  return side >= size ? round_even((side - size) / 2.0) : -((size - side) / 2);
}

Image shifted_crop(const TrainTransform& t, Size size, int padding, const LazyImage& picture,
                   Rng& rng) {
  const EvalTransform fit{size, 1, draw_interpolation(t.canvas.interpolation, rng), t.mode,
                          t.canvas.fill};
  return fit(picture)[0].crop(
      {rng.between(-padding, padding), rng.between(-padding, padding), size.width, size.height});
}

Image resized_crop(const TrainTransform& t, Size size, const LazyImage& picture, Rng& rng) {
  const Image crop = picture([&](Size whole) { return t.draw_crop(whole, rng); });
  return resize(crop, size, Rect::whole(size),
                t.crop_interpolation.value_or(draw_interpolation(t.canvas.interpolation, rng)));
}

}  // namespace

Size EvalTransform::resized_size(Size picture) const {
  const auto side = [](double length) {
    return static_cast<int>(std::clamp<double>(length, 1, 1 << 30));
  };
  const Size frame{side(size.width / crop_pct), side(size.height / crop_pct)};
  if (mode == CropMode::kSquash) return frame;
  if (mode != CropMode::kBorder && frame.width == frame.height) {
    const auto scaled = [&](int64_t length) {
      const int64_t floored = length * frame.width / std::min(picture.width, picture.height);
      return side(static_cast<double>(floored));
    };
    return {scaled(picture.width), scaled(picture.height)};
  }
  const double across = static_cast<double>(picture.width) / frame.width;
  const double down = static_cast<double>(picture.height) / frame.height;
  const double ratio = mode == CropMode::kBorder ? std::max(across, down) : std::min(across, down);
  return {side(round_even(picture.width / ratio)), side(round_even(picture.height / ratio))};
}

Image EvalTransform::window(const Image& picture, int x, int y) const {
  const Size resized = resized_size(picture.size());
  const Rect inside = Rect{x, y, size.width, size.height}.intersect(Rect::whole(resized));
  Image part = resize(picture, resized, inside, interpolation);
  if (inside.size() == size) return part;
  Image padded(size, mode == CropMode::kBorder ? fill : Color{});
  for (int row = 0; row < inside.height; ++row) {
    std::copy_n(part.pixel(0, row), part.row_bytes(),
                padded.pixel(inside.x - x, inside.y - y + row));
  }
  return padded;
}

std::vector<Image> EvalTransform::operator()(const LazyImage& picture) const {
  const Image image = picture(Rect::whole);
  const Size resized = resized_size(image.size());
  const int right = resized.width - size.width;
  const int bottom = resized.height - size.height;
  const std::array centre = mode == CropMode::kCenterFloor
                                ? std::array{right / 2, bottom / 2}
                                : std::array{centered_start(resized.width, size.width),
                                             centered_start(resized.height, size.height)};
  const std::array<std::array<int, 2>, 5> starts{
      {centre, {0, 0}, {right, 0}, {0, bottom}, {right, bottom}}};
  std::vector<Image> result;
  for (int view = 0; view < views; ++view) {
    if (view % 2 == 1) {
      result.push_back(result.back().clone());
      result.back().flip_horizontally();
    } else {
      const auto [x, y] = starts.at(view / 2);
      result.push_back(window(image, x, y));
    }
  }
  return result;
}

void ColorChanges::apply(Image& image, const Canvas& canvas, Rng& rng) const {
  if (policy) policy(image, canvas, rng);
  if (jitter > 0 && (jitter_probability == 1 || rng.chance(jitter_probability)))
    color_jitter(image, jitter, rng);
  if (rng.chance(grayscale_probability)) adjust_saturation(image, 0);
  if (lighting > 0) shift_lighting(image, lighting, rng);
}

Rect TrainTransform::draw_crop(Size picture, Rng& rng) const {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = rng.uniform(scale[0], scale[1]) * static_cast<double>(picture.area());
    const double aspect = rng.log_uniform(ratio[0], ratio[1]);
    const int width = round_even(std::sqrt(area * aspect));
    const int height = round_even(std::sqrt(area / aspect));
    if (width > 0 && width <= picture.width && height > 0 && height <= picture.height) {
      return {rng.between(0, picture.width - width), rng.between(0, picture.height - height), width,
              height};
    }
  }
  // The largest central crop of an allowed shape.
  const int width = std::clamp(round_even(picture.height * ratio[1]), 1, picture.width);
  const int height = std::clamp(round_even(picture.width / ratio[0]), 1, picture.height);
  return {(picture.width - width) / 2, (picture.height - height) / 2, width, height};
}

TrainTransform TrainTransform::at_size(Size other) const {
  TrainTransform changed = *this;
  changed.size = other;
  // Shifts and some of the policies' operations count in pixels, and a fit depends on the shape.
  const bool fits_otherwise = padding && mode != CropMode::kSquash &&
                              size.width * other.height != size.height * other.width;
  if (padding > 0 || colors.policy || fits_otherwise) changed.made_at = size;
  return changed;
}

std::vector<Image> TrainTransform::operator()(const LazyImage& picture, Rng rng) const {
  const Size frame = made_at.value_or(size);
  std::vector<Image> result;
  result.push_back(padding ? shifted_crop(*this, frame, *padding, picture, rng)
                           : resized_crop(*this, frame, picture, rng));
  if (rng.chance(hflip)) result[0].flip_horizontally();
  if (rng.chance(vflip)) result[0].flip_vertically();
  if (views == 1) colors.apply(result[0], canvas, rng);
  for (int view = 1; view < views; ++view)
    colors.apply(result.emplace_back(result[0].clone()), canvas, rng);
  if (frame == size) return result;
  for (Image& view : result) view = resize(view, size, Rect::whole(size), Interpolation::kBicubic);
  return result;
}

}  // namespace trainer
