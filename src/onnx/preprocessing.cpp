// ONNX's Resize has no antialiasing before opset 18, and few runtimes have Pillow's. So each side
// is resized and cropped by matrices that the graph works out from the picture's size. Sizes and
// places are integers, since a runtime may lower the precision of all else.

#include "onnx/preprocessing.h"

namespace trainer::onnx {
namespace {

// A band of the result needs only a part of a large picture. Across is most of the work.
constexpr int kBandsAcross = 8;
constexpr int kBandsDown = 4;

// Divides integers that are not negative, and rounds halves to the even neighbour.
Value rounded_quotient(const Value& a, const Value& b) {
  const Value up = (a * 2 + b) / (b * 2);
  const Value is_half = compare("Equal", up * b * 2, a * 2 + b);
  return where(is_half, up / 2 * 2, up);
}

// A picture's width and height.
using Sides = std::array<Value, 2>;

// Computes EvalTransform::resized_size() in the graph.
Sides resized_sides(const EvalTransform& transform, const Sides& sides) {
  EvalTransform squashing = transform;
  squashing.mode = CropMode::kSquash;
  const Size frame = squashing.resized_size({});
  const auto& [width, height] = sides;
  if (transform.mode == CropMode::kSquash)
    return {width.like(frame.width), width.like(frame.height)};
  const Value is_wider = compare("Greater", width * frame.height, height * frame.width);
  const auto of_fitted_side = [&](const Value& across, const Value& down) {
    return transform.mode == CropMode::kBorder ? where(is_wider, across, down)
                                               : where(is_wider, down, across);
  };
  const Value from = of_fitted_side(width, height);
  const Value to = of_fitted_side(width.like(frame.width), width.like(frame.height));
  const auto scaled = [&](const Value& side) {
    if (transform.mode != CropMode::kBorder && frame.width == frame.height) return side * to / from;
    return node("Max", {rounded_quotient(side * to, from), side.like(1)});
  };
  return {scaled(width), scaled(height)};
}

Value filter_at(const Value& distance, Interpolation interpolation) {
  if (interpolation != Interpolation::kBicubic) return node("Relu", {distance * -1 + 1});
  const Value x = node("Min", {distance, distance.like(2)});
  return where(node("Less", {x, x.like(1)}), (x * 1.5 + -2.5) * x * x + 1,
               ((x * -0.5 + 2.5) * x + -4) * x + 2);
}

// Pillow makes bytes after each side, and rounds halves up.
Value as_levels(const Value& x) { return node("Floor", {clip(x, 0, 255) + 0.5}); }

// Resizes one side of a picture from `side` to `resized` pixels, and takes `size` in the middle.
class Resampling {
 public:
  Resampling(const EvalTransform& transform, const Value& side, const Value& resized, int size)
      : interpolation_(transform.interpolation),
        side_(side),
        resized_(resized),
        size_(size),
        unit_((interpolation_ == Interpolation::kPlainBilinear ? resized
                                                               : node("Max", {side, resized})) *
              2) {
    const Value spare = node("Max", {resized + -size, side.like(0)});
    const Value lack = node("Max", {side.like(size) - resized, side.like(0)});
    start_ = (transform.mode == CropMode::kCenterFloor ? spare / 2
                                                       : rounded_quotient(spare, side.like(2))) -
             lack / 2;
  }

  /// [size, 1]: 1 within the resized picture, and 0 in the padding.
  Value inside() const { return inside(0, size_); }

  /// Resamples the width of pictures whose channels come last, and moves those to `order`. That is
  /// done band by band, which then fit a cache.
  Value across(const Value& x, const Integers& order) const {
    return in_bands(x, kBandsAcross, -1, [&](const Value& pixels, const Value& matrix) {
      return node("MatMul", {transpose(pixels, order), transpose(matrix, {1, 0})});
    });
  }

  Value down(const Value& x) const {
    return in_bands(x, kBandsDown, -2, [](const Value& pixels, const Value& matrix) {
      return node("MatMul", {matrix, pixels});
    });
  }

 private:
  // Cuts the last axis but one, and joins the resampled bands along `axis`.
  template <class Resample>
  Value in_bands(const Value& x, int bands, int64_t axis, const Resample& resample) const {
    Graph& graph = *x.graph;
    std::vector<Value> parts;
    for (int band = 0; band < bands; ++band) {
      const int begin = band * size_ / bands;
      const int end = (band + 1) * size_ / bands;
      if (begin == end) continue;
      const auto source = [&](int place, int reach) {
        const Value pixel =
            node("Max", {centre(start_ + place) + unit_ * reach, side_.like(0)}) / (resized_ * 2);
        return node("Min", {pixel, side_ + -1});
      };
      const Value first = source(begin, -2);
      const Value after = source(end - 1, 2) + 1;
      const Value pixels =
          node("Slice", {x, reshape(first, {1}), reshape(after, {1}), graph.integers({-2})});
      const Value matrix = weights(begin, end, node("Range", {first, after, side_.like(1)}));
      parts.push_back(resample(pixels, matrix));
    }
    return as_levels(node("Concat", parts, {{"axis", axis}}));
  }

  // Where a resized pixel's centre lies, in units of which a source pixel has 2 * resized.
  Value centre(const Value& place) const { return (place * 2 + 1) * side_; }

  Value places(int begin, int end) const {
    return start_ + side_.graph->constant(at::arange(begin, end, at::kLong).unsqueeze(1));
  }

  Value inside(int begin, int end) const {
    const Value place = places(begin, end);
    return node("And",
                {compare("Greater", place, place.like(-1)), compare("Less", place, resized_)})
        .to(at::kFloat);
  }

  Value weights(int begin, int end, const Value& sources) const {
    const Value offsets = (sources * 2 + 1) * resized_ - centre(places(begin, end));
    const Value taps =
        filter_at(node("Abs", {offsets.to(at::kFloat)}) / unit_.to(at::kFloat), interpolation_);
    const Value sums = node("ReduceSum", {taps, side_.graph->integers({1})});
    return taps * (inside(begin, end) / node("Max", {sums, sums.like(1e-6)}));
  }

  Interpolation interpolation_;
  Value side_;
  Value resized_;
  int size_;
  /// The filter's unit of distance, in those of centre().
  Value unit_;
  /// The resized pixel at which the result begins.
  Value start_;
};

}  // namespace

Value preprocess(const Value& pictures, const EvalTransform& transform,
                 const Normalization& normalization, bool video) {
  Graph& graph = *pictures.graph;
  const Value shape{&graph, node("Shape", {pictures}).name, at::kLong};
  const auto side = [&](double dim) { return node("Gather", {shape, shape.like(dim)}); };
  const Sides sides{side(-2), side(-3)};
  const Sides resized = resized_sides(transform, sides);
  const Resampling width(transform, sides[0], resized[0], transform.size.width);
  const Resampling height(transform, sides[1], resized[1], transform.size.height);

  // TensorRT takes uint8 only straight into a Cast.
  Value x = height.down(width.across(pictures.to(at::kFloat),
                                     video ? Integers{0, 4, 1, 2, 3} : Integers{0, 3, 1, 2}));

  const auto by_channel = [&](const at::Tensor& values) {
    return graph.constant(
        values.to(at::kFloat).view(video ? Integers{-1, 1, 1, 1} : Integers{-1, 1, 1}));
  };
  if (transform.mode == CropMode::kBorder) {
    const Value outside = height.inside() * transpose(width.inside(), {1, 0}) * -1 + 1;
    x = x + outside * by_channel(at::tensor(at::ArrayRef(transform.fill)));
  }
  if (normalization.grey)
    x = node("ReduceSum", {x * by_channel(at::tensor(at::ArrayRef(kLuma))), graph.integers({1})});
  const auto levels = [&](const std::array<double, 3>& shares) {
    const at::Tensor all = at::tensor(at::ArrayRef(shares)) * 255;
    return by_channel(normalization.grey ? all.mean() : all);
  };
  return (x - levels(normalization.mean)) / levels(normalization.std);
}

}  // namespace trainer::onnx
