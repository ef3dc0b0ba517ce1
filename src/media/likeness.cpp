#include "media/likeness.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "trainer/media/resize.h"

namespace trainer {
namespace {

// A box's centre, width and height, as shares of a picture's sides.
using Box = std::array<float, 4>;

// This much of a copy is looked for, so that it may also have a little that the other lacks.
constexpr float kMiddle = 0.8F;

// A square grey thumbnail, in which a grid of kCells by kCells is read.
template <int kCells>
class Sketch {
 public:
  /// The differences between the grid's neighbours, across and then down.
  using Edges = std::array<float, size_t{2} * kCells*(kCells - 1)>;

  Sketch(const Image& picture, int side) : side_(side) {
    const Image small = resize(picture, {side, side}, {0, 0, side, side}, Interpolation::kBilinear);
    for (const uint8_t* pixel = small.pixel(0, 0); pixel != small.pixel(0, side);
         pixel += kChannels)
      greys_.push_back(static_cast<float>(pixel[0] + 2 * pixel[1] + pixel[2]));
  }

  Edges edges_in(const Box& box) const {
    const Line columns = line(box[0], box[2]);
    std::array<float, size_t{kCells} * kCells> grid;
    for (int cell = 0; const auto& [row, down] : line(box[1], box[3])) {
      for (const auto& [column, right] : columns) {
        const float* const corner = &greys_[row * side_ + column];
        const float upper = corner[0] + right * (corner[1] - corner[0]);
        const float lower = corner[side_] + right * (corner[side_ + 1] - corner[side_]);
        grid[cell++] = upper + down * (lower - upper);
      }
    }
    Edges edges;
    auto edge = edges.begin();
    for (int row = 0; row < kCells; ++row) {
      for (int cell = row * kCells + 1; cell < (row + 1) * kCells; ++cell)
        *edge++ = grid[cell] - grid[cell - 1];
    }
    for (int cell = kCells; cell < kCells * kCells; ++cell)
      *edge++ = grid[cell] - grid[cell - kCells];
    return edges;
  }

 private:
  /// For each cell, the pixel before its centre and how far beyond that it lies.
  using Line = std::array<std::pair<int, float>, kCells>;

  Line line(float centre, float length) const {
    const auto side = static_cast<float>(side_);
    Line cells;
    for (int i = 0; i < kCells; ++i) {
      const float share = centre + length * ((static_cast<float>(i) + 0.5F) / kCells - 0.5F);
      const float place = std::clamp(share * side - 0.5F, 0.0F, side - 1.001F);
      cells[i].first = static_cast<int>(place);
      cells[i].second = place - static_cast<float>(cells[i].first);
    }
    return cells;
  }

  int side_;
  std::vector<float> greys_;
};

template <class Edges>
float product_of(const Edges& x, const Edges& y) {
  return std::transform_reduce(x.begin(), x.end(), y.begin(), 0.0F);
}

// Looks for the middle of `part` in `whole`, at one level of detail.
template <int kCells>
class Search {
 public:
  Search(const Image& whole, const Image& part)
      : whole_(whole, 2 * kCells),
        wanted_(Sketch<kCells>(part, 3 * kCells / 2).edges_in({0.5F, 0.5F, kMiddle, kMiddle})),
        wanted_squares_(product_of(wanted_, wanted_)) {}

  float score(const Box& box) const {
    const auto edges = whole_.edges_in(box);
    // With the 1, a blank box is like none.
    return product_of(edges, wanted_) / std::sqrt(1 + product_of(edges, edges) * wanted_squares_);
  }

  Box best_of(const std::vector<Box>& boxes) const {
    std::pair<float, Box> best{-1, boxes[0]};
    for (const Box& box : boxes) best = std::max(best, {score(box), box});
    return best.second;
  }

  // Moves each of its numbers for as long as that helps, in ever smaller steps.
  Box refined(Box box) const {
    float best = score(box);
    for (const float step : {0.4F, 0.2F, 0.1F}) {
      for (int round = 0, moves = 1; moves > 0 && round < 6; ++round) {
        moves = 0;
        for (size_t way = 0; way < 2 * box.size(); ++way) {
          Box moved = box;
          moved[way / 2] += (way % 2 == 0 ? step : -step) / kCells;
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
  Sketch<kCells> whole_;
  Sketch<kCells>::Edges wanted_;
  float wanted_squares_;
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
  // Most pairs are no copies, and show it early.
  const Search<8> coarse(whole, part);
  Box box = coarse.refined(coarse.best_of(places_of(part.size(), whole.size())));
  if (coarse.score(box) < 0.7F) return 0;
  const Search<20> middling(whole, part);
  box = middling.refined(box);
  if (middling.score(box) < 0.7F) return 0;
  const Search<48> fine(whole, part);
  return fine.score(fine.refined(box));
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
