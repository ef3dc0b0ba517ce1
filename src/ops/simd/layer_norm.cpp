#include "ops/simd/layer_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

void layer_norm_forward(const LayerNormRows& norm, const float* bias, float eps, Values output) {
  const auto [rows, input, weight, statistics] = norm;
  const int64_t channels = rows.channels;
  const float share = 1 / static_cast<float>(channels);
  for (int64_t row = 0, at = 0; row < rows.count; ++row, at += channels) {
    Vector sums = zero();
    for (int64_t c = 0; c < channels; c += kLanes)
      sums += load_streaming(input, at + c, channels - c);
    const float mean = sum_of(sums) * share;
    const auto centered = [&](int64_t c) {
      return load(input, at + c, channels - c) - splat(mean);
    };
    Vector squares = zero();
    for (int64_t c = 0; c < channels; c += kLanes) {
      const Vector value = first_of(centered(c), channels - c);
      squares = hn::MulAdd(value, value, squares);
    }
    const float inverse = 1 / std::sqrt(sum_of(squares) * share + eps);
    statistics[2 * row] = mean;
    statistics[2 * row + 1] = inverse;
    for (int64_t c = 0; c < channels; c += kLanes) {
      const int64_t count = channels - c;
      store_streaming(
          hn::MulAdd(centered(c) * splat(inverse), load(weight + c, count), load(bias + c, count)),
          output, at + c, count);
    }
  }
}

void layer_norm_gradients(const LayerNormRows& norm, Values upstream, Values bypass, Values result,
                          float* sums) {
  const auto [rows, input, weight, statistics] = norm;
  const int64_t channels = rows.channels;
  const float share = 1 / static_cast<float>(channels);
  for (int64_t row = 0, at = 0; row < rows.count; ++row, at += channels) {
    const Vector mean = splat(statistics[2 * row]);
    const Vector inverse = splat(statistics[2 * row + 1]);
    Vector total = zero();
    Vector along = zero();
    for (int64_t c = 0; c < channels; c += kLanes) {
      const int64_t count = channels - c;
      const Vector normal = (load_streaming(input, at + c, count) - mean) * inverse;
      const Vector gradient = load_streaming(upstream, at + c, count);
      store(hn::MulAdd(gradient, normal, load(sums + c, count)), sums + c, count);
      store(gradient + load(sums + channels + c, count), sums + channels + c, count);
      const Vector weighted = gradient * load(weight + c, count);
      total += weighted;
      along = hn::MulAdd(weighted, normal, along);
    }
    const Vector mean_gradient = splat(sum_of(total) * share);
    const Vector projection = splat(sum_of(along) * share) * inverse;
    for (int64_t c = 0; c < channels; c += kLanes) {
      const int64_t count = channels - c;
      const Vector weighted =
          hn::MulSub(load(upstream, at + c, count), load(weight + c, count), mean_gradient);
      const Vector gradient =
          hn::NegMulAdd(load(input, at + c, count) - mean, projection, weighted);
      store_streaming(
          hn::MulAdd(gradient, inverse, bypass ? load_streaming(bypass, at + c, count) : zero()),
          result, at + c, count);
    }
  }
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(layer_norm_forward);
void layer_norm_forward(const LayerNormRows& norm, const float* bias, float eps, Values output) {
  HWY_DYNAMIC_DISPATCH(layer_norm_forward)(norm, bias, eps, output);
}

HWY_EXPORT(layer_norm_gradients);
void layer_norm_gradients(const LayerNormRows& norm, Values upstream, Values bypass, Values result,
                          float* sums) {
  HWY_DYNAMIC_DISPATCH(layer_norm_gradients)(norm, upstream, bypass, result, sums);
}

}  // namespace trainer::simd
#endif
