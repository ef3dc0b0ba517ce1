#include "media/likeness.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "trainer/media/resize.h"

namespace trainer {
namespace {

// A square grey thumbnail, which is read at shares of its sides.
class Sketch {
 public:
  Sketch(const Image& picture, int side) : side_(side) {
    const Image small = resize(picture, {side, side}, {0, 0, side, side}, Interpolation::kBilinear);
    for (const uint8_t* pixel = small.pixel(0, 0); pixel != small.pixel(0, side);
         pixel += kChannels)
      greys_.push_back(static_cast<float>(pixel[0] + 2 * pixel[1] + pixel[2]));
  }

  float at(float x, float y) const {
    const auto side = static_cast<float>(side_);
    x = std::clamp(x * side - 0.5F, 0.0F, side - 1.001F);
    y = std::clamp(y * side - 0.5F, 0.0F, side - 1.001F);
    const float* const corner = &greys_[static_cast<int>(y) * side_ + static_cast<int>(x)];
    const float right = x - std::floor(x);
    const float upper = corner[0] + right * (corner[1] - corner[0]);
    const float lower = corner[side_] + right * (corner[side_ + 1] - corner[side_]);
    return upper + (y - std::floor(y)) * (lower - upper);
  }

 private:
  int side_;
  std::vector<float> greys_;
};

// A box's centre, width and height, as shares of a picture's sides.
using Box = std::array<float, 4>;

// This much of a copy is looked for, so that it may also have a little that the other lacks.
constexpr float kMiddle = 0.8F;

// The differences between neighbours in a grid over the box, of length 1 together.
std::vector<float> edges_in(const Sketch& sketch, const Box& box, int cells) {
  const auto place = [&](int cell, int axis) {
    return box[axis] +
           box[axis + 2] * ((static_cast<float>(cell) + 0.5F) / static_cast<float>(cells) - 0.5F);
  };
  std::vector<float> greys;
  std::vector<float> edges;
  for (int row = 0; row < cells; ++row) {
    for (int column = 0; column < cells; ++column) {
      greys.push_back(sketch.at(place(column, 0), place(row, 1)));
      if (column > 0) edges.push_back(greys.back() - greys.end()[-2]);
      if (row > 0) edges.push_back(greys.back() - greys.end()[-1 - cells]);
    }
  }
  float squares = 1;  // so that a blank box is like none
  for (const float edge : edges) squares += edge * edge;
  for (float& edge : edges) edge /= std::sqrt(squares);
  return edges;
}

// Looks for the middle of `part` in `whole`, at one level of detail.
class Search {
 public:
  Search(const Image& whole, const Image& part, int cells)
      : whole_(whole, 2 * cells),
        wanted_(edges_in(Sketch(part, 3 * cells / 2), {0.5F, 0.5F, kMiddle, kMiddle}, cells)),
        cells_(cells) {}

  float score(const Box& box) const {
    float sum = 0;
    for (size_t i = 0; const float edge : edges_in(whole_, box, cells_)) sum += edge * wanted_[i++];
    return sum;
  }

  // Moves each of its numbers for as long as that helps, in ever smaller steps.
  Box refined(Box box) const {
    float best = score(box);
    for (const float step : {0.4F, 0.2F, 0.1F}) {
      for (int round = 0, moves = 1; moves > 0 && round < 6; ++round) {
        moves = 0;
        for (size_t way = 0; way < 2 * box.size(); ++way) {
          Box moved = box;
          moved[way / 2] += (way % 2 == 0 ? step : -step) / static_cast<float>(cells_);
          if (const float found = score(moved); found > best) {
            best = found;
            box = moved;
            ++moves;
          }
        }
      }
    }
    return box;
  }

 private:
  Sketch whole_;
  std::vector<float> wanted_;
  int cells_;
};

// All of it, however stretched; and crops that keep their proportions.
std::vector<Box> places_of(Size part, Size whole) {
  std::vector<Box> boxes{{0.5F, 0.5F, kMiddle, kMiddle}};
  const float wider = static_cast<float>(int64_t{part.width} * whole.height) /
                      static_cast<float>(int64_t{part.height} * whole.width);
  for (const float proportion : {wider, 1.0F}) {
    for (int size = 0; size < 9; ++size) {
      const float longer = 0.9F * std::pow(0.9F, static_cast<float>(size));
      const float width = longer * std::min(proportion, 1.0F);
      const float height = longer / std::max(proportion, 1.0F);
      const auto steps = [](float side) {
        return static_cast<int>((1 - side) * 8 / std::max(side, 0.4F));
      };
      for (int down = -steps(height); down <= steps(height); ++down) {
        for (int across = -steps(width); across <= steps(width); ++across) {
          boxes.push_back({0.5F + static_cast<float>(across) * std::max(width, 0.4F) / 16,
                           0.5F + static_cast<float>(down) * std::max(height, 0.4F) / 16, width,
                           height});
        }
      }
    }
    if (std::abs(wider - 1) < 0.03F) break;
  }
  return boxes;
}

float likeness_within(const Image& whole, const Image& part) {
  const Search coarse(whole, part, 8);
  Box box = std::ranges::max(places_of(part.size(), whole.size()), {},
                             [&](const Box& place) { return coarse.score(place); });
  box = coarse.refined(box);
  if (const float rough = coarse.score(box); rough < 0.7F) return std::min(rough, 0.5F);
  const Search fine(whole, part, 48);
  return fine.score(fine.refined(Search(whole, part, 20).refined(box)));
}

Image reduced(const Image& picture) {
  const double share = std::min(1.0, 256.0 / std::max(picture.width(), picture.height()));
  const Size size{std::max(static_cast<int>(picture.width() * share), 1),
                  std::max(static_cast<int>(picture.height() * share), 1)};
  return resize(picture, size, Rect::whole(size), Interpolation::kBilinear);
}

}  // namespace

double likeness(const Image& first, const Image& second) {
  const std::array small{reduced(first), reduced(second)};
  return std::max(likeness_within(small[0], small[1]), likeness_within(small[1], small[0]));
}

}  // namespace trainer
