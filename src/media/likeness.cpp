#include "media/likeness.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "trainer/media/resize.h"

namespace trainer {
namespace {

// A box's centre, width and height, as shares of a picture's sides, and half its tilt in radians.
using Box = std::array<float, 5>;

// This much of a copy is looked for, so that it may also have a little that the other lacks.
constexpr float kMiddle = 0.8F;
constexpr Box kUncropped{0.5F, 0.5F, kMiddle, kMiddle, 0};
// An orientation's bits mirror, turn upside down, and transpose.
constexpr int kOrientations = 8;
// Most pairs are no copies, and fall below this at a coarse level.
constexpr float kLeastToGoOn = 0.7F;

// A thumbnail at one level of detail, in which a grid of kCells by kCells is read.
template <int kCells>
class Sketch {
 public:
  /// The differences between the grid's neighbours, across and then down.
  using Edges = std::array<float, size_t{2} * kCells*(kCells - 1)>;

  Sketch(const Thumbnail& picture, int side)
      : side_(side), aspect_(picture.aspect), greys_(picture.greys_at(side)) {}

  Edges edges_in(const Box& box, int orientation = 0) const {
    const auto side = static_cast<float>(side_);
    const float cosine = std::cos(2 * box[4]) * side / kCells;
    const float sine = std::sin(2 * box[4]) * side / kCells;
    const float width = (orientation & 1) != 0 ? -box[2] : box[2];
    const float height = (orientation & 2) != 0 ? -box[3] : box[3];
    std::array across{cosine * width, sine * width * aspect_};
    std::array down{-sine * height / aspect_, cosine * height};
    if ((orientation & 4) != 0) std::swap(across, down);

    std::array<float, size_t{kCells} * kCells> grid;
    constexpr float kHalf = (kCells - 1) / 2.0F;
    for (int row = 0; row < kCells; ++row) {
      const float rows = static_cast<float>(row) - kHalf;
      const Line xs = line(box[0] * side - 0.5F + rows * down[0] - kHalf * across[0], across[0]);
      const Line ys = line(box[1] * side - 0.5F + rows * down[1] - kHalf * across[1], across[1]);
      for (int i = 0; i < kCells; ++i) {
        const float* const corner = &greys_[ys.pixels[i] * side_ + xs.pixels[i]];
        const float upper = corner[0] + xs.beyond[i] * (corner[1] - corner[0]);
        const float lower = corner[side_] + xs.beyond[i] * (corner[side_ + 1] - corner[side_]);
        grid[row * kCells + i] = upper + ys.beyond[i] * (lower - upper);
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
  /// One coordinate of a row's cells: the pixel before each, and how far beyond that it lies.
  struct Line {
    std::array<int, kCells> pixels;
    std::array<float, kCells> beyond;
  };

  Line line(float start, float step) const {
    const float last = static_cast<float>(side_) - 1.001F;
    Line cells;
    for (int i = 0; i < kCells; ++i) {
      const float place = std::min(std::max(start + static_cast<float>(i) * step, 0.0F), last);
      cells.pixels[i] = static_cast<int>(place);
      cells.beyond[i] = place - static_cast<float>(cells.pixels[i]);
    }
    return cells;
  }

  int side_;
  float aspect_;
  std::vector<float> greys_;
};

// In eight sums, which the compiler may keep in vectors.
template <size_t kSize>
float product_of(const std::array<float, kSize>& x, const std::array<float, kSize>& y) {
  static_assert(kSize % 8 == 0);
  std::array<float, 8> sums{};
  for (size_t i = 0; i < kSize; i += 8) {
    for (size_t lane = 0; lane < 8; ++lane) sums[lane] += x[i + lane] * y[i + lane];
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

struct Pose {
  float score = -1;
  Box box = kUncropped;
  int orientation = 0;
};

// Looks for the middle of `part` in `whole`, at one level of detail.
template <int kCells>
class Search {
 public:
  Search(const Thumbnail& whole, const Thumbnail& part)
      : whole_(whole, 2 * kCells), part_(part, 3 * kCells / 2) {}

  /// The best of the boxes for each orientation. A small box is tried only upright and mirrored.
  std::array<Pose, kOrientations> best_of(const std::vector<Box>& boxes) const {
    std::array<Edges, kOrientations> wanted;
    for (int way = 0; way < kOrientations; ++way) wanted[way] = unit_edges_of_part(way);
    std::array<Pose, kOrientations> best;
    for (const Box& box : boxes) {
      const Edges edges = whole_.edges_in(box);
      const float length = length_of(edges);
      for (int way = 0; way < (box[2] * box[3] > 0.5F ? kOrientations : 2); ++way) {
        const float score = product_of(edges, wanted[way]) / length;
        if (score > best[way].score) best[way] = {score, box, way};
      }
    }
    return best;
  }

  /// Moves each of the box's numbers for as long as that helps, in ever smaller steps.
  Pose refined(Pose pose, std::initializer_list<float> steps) const {
    const Edges wanted = unit_edges_of_part(pose.orientation);
    const auto score_of = [&](const Box& box) {
      const Edges edges = whole_.edges_in(box);
      return product_of(edges, wanted) / length_of(edges);
    };
    pose.score = score_of(pose.box);
    for (const float step : steps) {
      for (int round = 0, moves = 1; moves > 0 && round < 6; ++round) {
        moves = 0;
        for (size_t way = 0; way < 2 * pose.box.size(); ++way) {
          Box moved = pose.box;
          moved[way / 2] += (way % 2 == 0 ? step : -step) / kCells;
          if (const float score = score_of(moved); score > pose.score) {
            pose = {score, moved, pose.orientation};
            ++moves;
          }
        }
      }
    }
    return pose;
  }

 private:
  using Edges = Sketch<kCells>::Edges;

  // With the 1, a blank box is like none.
  static float length_of(const Edges& edges) { return std::sqrt(1 + product_of(edges, edges)); }

  Edges unit_edges_of_part(int orientation) const {
    Edges edges = part_.edges_in(kUncropped, orientation);
    const float length = length_of(edges);
    for (float& edge : edges) edge /= length;
    return edges;
  }

  Sketch<kCells> whole_;
  Sketch<kCells> part_;
};

// All of it, however stretched or tilted; and crops that keep their proportions.
std::vector<Box> places_of(float wider, Crops crops) {
  std::vector<Box> boxes;
  for (const float tilt : {0.0F, -0.09F, 0.09F, -0.18F, 0.18F})
    boxes.push_back({0.5F, 0.5F, kMiddle, kMiddle, tilt});
  const auto steps = [](float side) {
    return static_cast<int>((1 - side) * 8 / std::max(side, 0.4F));
  };
  for (const float proportion : {wider, 1.0F}) {
    for (int size = 0; size < (crops == Crops::kHalf ? 9 : 4); ++size) {
      const float longer = 0.9F * std::pow(0.9F, static_cast<float>(size));
      const float width = longer * std::min(proportion, 1.0F);
      const float height = longer / std::max(proportion, 1.0F);
      for (int down = -steps(height); down <= steps(height); ++down) {
        for (int across = -steps(width); across <= steps(width); ++across) {
          boxes.push_back({0.5F + static_cast<float>(across) * std::max(width, 0.4F) / 16,
                           0.5F + static_cast<float>(down) * std::max(height, 0.4F) / 16, width,
                           height, 0});
        }
      }
    }
    if (std::abs(wider - 1) < 0.03F) break;
  }
  return boxes;
}

// The best pose at the middle level of detail.
Pose find_within(const Thumbnail& whole, const Thumbnail& part, Crops crops) {
  const Search<8> coarse(whole, part);
  std::array<Pose, kOrientations> found =
      coarse.best_of(places_of(part.aspect / whole.aspect, crops));
  std::ranges::stable_sort(found.begin() + 1, found.end(), std::greater{}, &Pose::score);
  std::optional<Search<20>> middling;
  Pose best;
  // A symmetric or plain picture fits coarsely in many ways, so the likeliest are all followed.
  for (Pose pose : {Pose{1}, found[0], found[1], found[2]}) {
    if (pose.score < kLeastToGoOn - 0.2F || best.score > 0.9F) continue;
    pose = coarse.refined(pose, {0.4F, 0.2F, 0.1F});
    if (pose.score < kLeastToGoOn) continue;
    if (!middling) middling.emplace(whole, part);
    pose = middling->refined(pose, {0.4F, 0.15F});
    if (pose.score > best.score) best = pose;
  }
  return best;
}

}  // namespace

Thumbnail::Thumbnail(const Image& picture)
    : aspect(static_cast<float>(picture.width()) / static_cast<float>(picture.height())) {
  const Image small =
      resize(picture, {kSide, kSide}, {0, 0, kSide, kSide}, Interpolation::kBilinear);
  for (const uint8_t* pixel = small.pixel(0, 0); uint8_t& grey : greys) {
    grey = static_cast<uint8_t>((pixel[0] + 2 * pixel[1] + pixel[2] + 2) / 4);
    pixel += kChannels;
  }
}

std::vector<float> Thumbnail::greys_at(int side) const {
  if (side == kSide) return {greys.begin(), greys.end()};
  Image picture({kSide, kSide});
  for (size_t i = 0; i < greys.size(); ++i)
    std::fill_n(&picture.bytes()[kChannels * i], kChannels, greys[i]);
  const Image small = resize(picture, {side, side}, {0, 0, side, side}, Interpolation::kBilinear);
  std::vector<float> values(static_cast<size_t>(side) * side);
  for (size_t i = 0; i < values.size(); ++i) values[i] = small.bytes()[kChannels * i];
  return values;
}

double likeness(const Thumbnail& first, const Thumbnail& second, Crops crops) {
  const Pose in_first = find_within(first, second, crops);
  const Pose in_second = in_first.score > 0.95F ? Pose{} : find_within(second, first, crops);
  const bool first_is_whole = in_first.score >= in_second.score;
  const Pose& best = first_is_whole ? in_first : in_second;
  if (best.score < kLeastToGoOn) return 0;
  const Search<48> fine(first_is_whole ? first : second, first_is_whole ? second : first);
  // More detail seldom shows more likeness, so a poor fit is not worth adjusting.
  return (best.score < 0.85F ? fine.refined(best, {}) : fine.refined(best, {0.3F, 0.12F})).score;
}

}  // namespace trainer
