#include "ops/simd/softmax.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/softmax.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector logits_at(const Logits& l, int64_t query, int64_t k) {
  const int64_t count = l.keys - k;
  const Vector bias = l.bias != nullptr ? load(l.bias + query * l.keys + k, count) : zero();
  const Vector products = load(l.products + query * l.stride + k, count);
  return first_of(hn::MulAdd(products, splat(l.scale), bias), count, -INFINITY);
}

// A masked key gets exactly nothing, or its gradients would be denormal, which is slow.
HWY_INLINE Vector weight_of(Vector logit) {
  return hn::IfThenZeroElse(logit < splat(-50), exponential(logit));
}

template <class T>
HWY_INLINE Vector weight_for(Vector logit) {
  if constexpr (std::is_same_v<T, float>) return weight_of(logit);
  return hn::IfThenZeroElse(
      logit < splat(-50),
      rough_power_of_2(at_least(logit, -50) * splat(std::numbers::log2e_v<float>)));
}

template <class T>
void softmax_as(const Logits l, T* probabilities) {
  for (int64_t query = 0; query < l.queries; ++query) {
    float* const row = l.products + query * l.stride;
    Vector highest = splat(-INFINITY);
    for (int64_t k = 0; k < l.keys; k += kLanes) {
      const Vector logit = logits_at(l, query, k);
      highest = hn::Max(highest, logit);
      store(logit, row + k);
    }
    highest = hn::MaxOfLanes(kFloats, highest);
    Vector sums = zero();
    for (int64_t k = 0; k < l.keys; k += kLanes) {
      const Vector weight = weight_for<T>(load(row + k) - highest);
      sums += weight;
      store(weight, row + k);
    }
    const float sum = sum_of(sums);
    l.log_sums[query] = hn::GetLane(highest) + std::log(sum);
    const Vector inverse = splat(1 / sum);
    for (int64_t k = 0; k < l.keys; k += kLanes)
      store(load(row + k) * inverse, probabilities + query * l.stride + k);
  }
}

void softmax(const Logits& logits, Values probabilities) {
  with_type(probabilities.type, [&]<class T>(T) { softmax_as(logits, probabilities.as<T>()); });
}

void softmax_gradients(const Logits& logits, const float* upstream, Values probabilities,
                       Values gradient, float* bias_gradient) {
  const Logits l = logits;
  for (int64_t query = 0; query < l.queries; ++query) {
    const int64_t at = query * l.stride;
    const Vector log_sum = splat(l.log_sums[query]);
    Vector along = zero();
    for (int64_t k = 0; k < l.keys; k += kLanes) {
      const Vector probability = weight_of(logits_at(l, query, k) - log_sum);
      along = hn::MulAdd(probability, load(upstream + at + k, l.keys - k), along);
      store(probability, l.products + at + k);
      store(probability, probabilities, at + k);
    }
    along = hn::SumOfLanes(kFloats, along);
    for (int64_t k = 0; k < l.keys; k += kLanes) {
      const int64_t count = l.keys - k;
      const Vector change = load(l.products + at + k) * (load(upstream + at + k, count) - along);
      store(change * splat(l.scale), gradient, at + k);
      if (bias_gradient == nullptr) continue;
      float* const sum = bias_gradient + query * l.keys + k;
      store(load(sum, count) + change, sum, count);
    }
  }
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(softmax);
void softmax(const Logits& logits, Values probabilities) {
  HWY_DYNAMIC_DISPATCH(softmax)(logits, probabilities);
}

HWY_EXPORT(softmax_gradients);
void softmax_gradients(const Logits& logits, const float* upstream, Values probabilities,
                       Values gradient, float* bias_gradient) {
  HWY_DYNAMIC_DISPATCH(softmax_gradients)(logits, upstream, probabilities, gradient, bias_gradient);
}

}  // namespace trainer::simd
#endif
