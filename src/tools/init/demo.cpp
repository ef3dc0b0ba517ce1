#include "tools/init/demo.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/random.h"
#include "media/video.h"

namespace trainer {
namespace {

constexpr int kSide = 40;

// A shape is its signed distance: negative inside, and about 1 across from centre to edge.
struct Shape {
  const char* name;
  double (*distance)(double x, double y);
};

double box(double x, double y, double half_width, double half_height) {
  return std::max(std::abs(x) - half_width, std::abs(y) - half_height);
}

constexpr std::array kShapes{
    Shape{"cross",
          [](double x, double y) { return std::min(box(x, y, 1, 0.3), box(x, y, 0.3, 1)); }},
    Shape{"disc", [](double x, double y) { return std::hypot(x, y) - 0.9; }},
    Shape{"moon",
          [](double x, double y) {
            return std::max(std::hypot(x, y) - 1, 0.8 - std::hypot(x - 0.5, y));
          }},
    Shape{"ring", [](double x, double y) { return std::abs(std::hypot(x, y) - 0.75) - 0.22; }},
    Shape{"square", [](double x, double y) { return box(x, y, 0.78, 0.78); }},
    Shape{"triangle",
          [](double x, double y) { return std::max(0.866 * std::abs(x) + 0.5 * y, -y) - 0.55; }},
};

Color lighter(Color color, Rng& rng) {
  for (uint8_t& channel : color) channel += rng.between(30, 135);
  return color;
}

void paint_at(Image& image, const Shape& shape, double radius, Color color, double center_x,
              double center_y, double angle) {
  const double cos = std::cos(angle) / radius;
  const double sin = std::sin(angle) / radius;
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      const double u = x - center_x;
      const double v = y - center_y;
      const double pixels_outside = shape.distance(u * cos + v * sin, v * cos - u * sin) * radius;
      const double cover = std::clamp(0.5 - pixels_outside, 0.0, 1.0);
      for (int c = 0; c < kChannels; ++c) {
        uint8_t& value = image.pixel(x, y)[c];
        value = static_cast<uint8_t>(std::lerp(value, color[c], cover));
      }
    }
  }
}

void paint(Image& image, const Shape& shape, double radius, Color color, Rng& rng) {
  const double center_x = rng.uniform(radius, kSide - radius);
  const double center_y = rng.uniform(radius, kSide - radius);
  paint_at(image, shape, radius, color, center_x, center_y, rng.uniform(0, 2 * std::numbers::pi));
}

struct Order {
  const char* name;
  std::array<int, 8> steps;
};

constexpr std::array kOrders{
    Order{"left", {7, 6, 5, 4, 3, 2, 1, 0}}, Order{"left-and-back", {7, 5, 3, 1, 0, 2, 4, 6}},
    Order{"right", {0, 1, 2, 3, 4, 5, 6, 7}}, Order{"right-and-back", {0, 2, 4, 6, 7, 5, 3, 1}}};

std::vector<Image> film(const Order& order, Rng rng) {
  Color ground{};
  for (uint8_t& channel : ground) channel = rng.below(60);
  const Color color = lighter({120, 120, 120}, rng);
  const Shape& shape = kShapes[rng.below(kShapes.size())];
  const double radius = rng.uniform(7, 10);
  const double height = rng.uniform(radius, kSide - radius);
  std::vector<Image> frames;
  for (const int step : order.steps) {
    paint_at(frames.emplace_back(Size{kSide, kSide}, ground), shape, radius, color, 6 + 4 * step,
             height, 0);
  }
  return frames;
}

Image draw(const Shape& shape, Rng rng) {
  Color ground{};
  for (uint8_t& channel : ground) channel = rng.below(120);
  Image image({kSide, kSide}, ground);
  for (int speck = 0; speck < 4; ++speck) {
    const Shape& other = kShapes[rng.below(kShapes.size())];
    paint(image, other, 3, lighter(ground, rng), rng);
  }
  const double radius = rng.uniform(8, 15);
  paint(image, shape, radius, lighter(ground, rng), rng);
  for (uint8_t& value : image.bytes()) value = std::clamp(value + rng.between(-25, 25), 0, 255);
  return image;
}

}  // namespace

void draw_demo_videos(const fs::path& data_path, int train_per_class, int val_per_class) {
  for (const Order& order : kOrders) {
    for (int i = 0; i < train_per_class + val_per_class; ++i) {
      const fs::path folder = data_path / (i < train_per_class ? "train" : "val") / order.name;
      fs::create_directories(folder);
      save_video(folder / fmt::format("{}.mp4", i), film(order, Rng(0, Purpose::kDemo, {i})));
    }
  }
}

void draw_demo_data(const fs::path& data_path, int train_per_class, int val_per_class) {
  for (int64_t label = 0; label < std::ssize(kShapes); ++label) {
    for (int i = 0; i < train_per_class + val_per_class; ++i) {
      const fs::path folder =
          data_path / (i < train_per_class ? "train" : "val") / kShapes[label].name;
      fs::create_directories(folder);
      save_image(folder / fmt::format("{}.png", i),
                 draw(kShapes[label], Rng(0, Purpose::kDemo, {label, i})));
    }
  }
}

}  // namespace trainer
