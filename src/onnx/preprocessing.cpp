// ONNX's Resize has no antialiasing before opset 18, and few runtimes have Pillow's. So each side
// is resized and cropped by a matrix that the graph works out from the picture's size.

#include "onnx/preprocessing.h"

namespace trainer::onnx {
namespace {

Value truncated(const Value& x) { return x.to(at::kLong).to(at::kDouble); }

// A picture's width and height, as float64 scalars.
using Sides = std::array<Value, 2>;

// Computes EvalTransform::resized_size() in the graph.
Sides resized_sides(const EvalTransform& transform, const Sides& sides) {
  EvalTransform squashing = transform;
  squashing.mode = CropMode::kSquash;
  const Size frame = squashing.resized_size({});
  const auto& [width, height] = sides;
  if (transform.mode == CropMode::kSquash)
    return {width.like(frame.width), width.like(frame.height)};
  if (transform.mode != CropMode::kBorder && frame.width == frame.height) {
    const Value shorter = node("Min", {width, height});
    return {truncated(width * frame.width / shorter), truncated(height * frame.width / shorter)};
  }
  const Value ratio = node(transform.mode == CropMode::kBorder ? "Max" : "Min",
                           {width / frame.width, height / frame.height});
  const auto scaled = [&](const Value& side) {
    return node("Max", {node("Round", {side / ratio}), side.like(1)});
  };
  return {scaled(width), scaled(height)};
}

Value filter_at(const Value& distance, Interpolation interpolation) {
  if (interpolation != Interpolation::kBicubic) return node("Relu", {distance * -1 + 1});
  const Value x = node("Min", {distance, distance.like(2)});
  return where(node("Less", {x, x.like(1)}), (x * 1.5 + -2.5) * x * x + 1,
               ((x * -0.5 + 2.5) * x + -4) * x + 2);
}

struct Resampling {
  /// The resampling matrix, [size, the picture's side].
  Value weights;
  /// [size, 1]: 1 within the resized picture, and 0 in the padding.
  Value inside;
};

Resampling resampling(const EvalTransform& transform, const Value& side, const Value& resized,
                      int size) {
  const Value spare = (resized + -size) * 0.5;
  const Value start =
      transform.mode == CropMode::kCenterFloor
          ? truncated(spare)
          : where(node("Less", {spare, spare.like(0)}), truncated(spare), node("Round", {spare}));
  const Value places =
      start + side.graph->constant(at::arange(size, at::kDouble).unsqueeze(1) + 0.5);
  const Value scale = side / resized;
  Value offsets = node("Range", {side.like(0.5), side, side.like(1)}) - places * scale;
  if (transform.interpolation != Interpolation::kPlainBilinear)
    offsets = offsets / node("Max", {scale, scale.like(1)});
  const Value weights = filter_at(node("Abs", {offsets.to(at::kFloat)}), transform.interpolation);
  const Value inside = where(
      node("And", {node("Greater", {places, places.like(0)}), node("Less", {places, resized})}),
      weights.like(1), weights.like(0));
  const Value sums = node("ReduceSum", {weights, side.graph->integers({1})});
  return {weights * inside / node("Max", {sums, sums.like(1e-6)}), inside};
}

// Pillow makes bytes after each side, and rounds halves up.
Value as_levels(const Value& x) { return node("Floor", {clip(x, 0, 255) + 0.5}); }

}  // namespace

Value preprocess(const Value& pictures, const EvalTransform& transform,
                 const Normalization& normalization, bool video) {
  Graph& graph = *pictures.graph;
  const Value shape{&graph, node("Shape", {pictures}).name, at::kLong};
  const auto side = [&](double dim) {
    return node("Gather", {shape, shape.like(dim)}).to(at::kDouble);
  };
  const Sides sides{side(-2), side(-3)};
  const Sides resized = resized_sides(transform, sides);
  const Resampling across = resampling(transform, sides[0], resized[0], transform.size.width);
  const Resampling down = resampling(transform, sides[1], resized[1], transform.size.height);

  Value x =
      transpose(pictures, video ? Integers{0, 4, 1, 2, 3} : Integers{0, 3, 1, 2}).to(at::kFloat);
  x = as_levels(node("MatMul", {x, transpose(across.weights, {1, 0})}));
  x = as_levels(node("MatMul", {down.weights, x}));

  const auto by_channel = [&](const at::Tensor& values) {
    return graph.constant(
        values.to(at::kFloat).view(video ? Integers{-1, 1, 1, 1} : Integers{-1, 1, 1}));
  };
  if (transform.mode == CropMode::kBorder) {
    const Value outside = down.inside * transpose(across.inside, {1, 0}) * -1 + 1;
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
