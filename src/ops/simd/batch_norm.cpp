#include "ops/simd/batch_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

using norm::Pass;

template <class T>
struct Maps {
  const T* input;
  const T* other;
  const T* upstream;
  T* result;
  /// Null, or where the gradient before the activation waits for the second pass.
  T* kept;
};

// A few rows of one vector of channels. `later` runs through the rows that follow, in their order.
template <Pass kPass, Activation kKind, class T>
HWY_INLINE void run_column(const norm::Problem& p, const Maps<T>& maps, int64_t begin, int64_t end,
                           int64_t c, int64_t count, int64_t& later) {
  const auto number = [&](norm::Row row) { return load(p.table + row * p.channels + c, count); };
  const auto read = [&](const T* map, int64_t at) {
    hwy::Prefetch(map + later);
    return load(map + at, count);
  };
  const auto write = [&](Vector value, T* map, int64_t at) {
    hwy::Prefetch(map + later);
    store(value, map + at, count);
  };
  const Vector mean =
      kPass == Pass::kStatistics ? load(maps.input + c, count) : number(norm::kMean);
  const Vector scale = number(norm::kScale);
  const Vector bias = number(norm::kBias);
  const Vector mean_gradient = number(norm::kMeanGradient);
  const Vector projection = number(norm::kProjection);
  Vector first = zero();
  Vector second = zero();
  for (int64_t at = begin + c; at < end; at += p.channels, later += kLanes) {
    const Vector centered = read(maps.input, at) - mean;
    const Vector z = hn::MulAdd(centered, scale, bias);
    if constexpr (kPass == Pass::kStatistics) {
      first += centered;
      second = hn::MulAdd(centered, centered, second);
    } else if constexpr (kPass == Pass::kForward) {
      write(activated<kKind>(maps.other != nullptr ? z + read(maps.other, at) : z), maps.result,
            at);
    } else if constexpr (kPass == Pass::kGradientSums) {
      const Vector gradient = before_activation<kKind>(
          maps.other != nullptr ? read(maps.other, at) : z, read(maps.upstream, at));
      if (maps.kept != nullptr) write(gradient, maps.kept, at);
      first += gradient;
      second = hn::MulAdd(gradient, centered, second);
    } else {
      const Vector gradient = before_activation<kKind>(z, read(maps.upstream, at));
      write(hn::NegMulAdd(centered, projection, gradient - mean_gradient) * scale, maps.result, at);
    }
  }
  if constexpr (kPass == Pass::kStatistics || kPass == Pass::kGradientSums) {
    store(load(p.sums + c, count) + first, p.sums + c, count);
    store(load(p.sums + p.channels + c, count) + second, p.sums + p.channels + c, count);
  }
}

// Rows go a few at a time, which keeps a channel's numbers in registers.
template <Pass kPass, Activation kKind, class T>
HWY_NOINLINE void run_rows(norm::Problem p, Maps<T> maps, int64_t begin, int64_t end) {
  constexpr int64_t kBlockValues = 2048;
  const int64_t block = std::clamp<int64_t>(kBlockValues / p.channels, 2, 32) * p.channels;
  for (int64_t at = begin * p.channels; at < end * p.channels; at += block) {
    const int64_t stop = std::min(at + block, end * p.channels);
    int64_t later = at + std::max<int64_t>(block, kBlockValues);
    int64_t c = 0;
    for (; c + kLanes <= p.channels; c += kLanes)
      run_column<kPass, kKind>(p, maps, at, stop, c, kLanes, later);
    if (c < p.channels) run_column<kPass, kKind>(p, maps, at, stop, c, p.channels - c, later);
  }
}

template <Pass kPass, class T>
void run_pass(const norm::Problem& p, int64_t begin, int64_t end) {
  using enum Activation;
  Maps<T> maps{static_cast<const T*>(p.input), static_cast<const T*>(p.other),
               static_cast<const T*>(p.upstream), static_cast<T*>(p.result),
               static_cast<T*>(p.residual_gradient)};
  // Storing SiLU's gradient is cheaper than working it out twice.
  if (p.activation == kSilu) maps.kept = maps.result;
  const bool was_kept = kPass == Pass::kBackward && maps.kept != nullptr;
  if (was_kept) maps.upstream = maps.kept;
  with_activation<kHardSwish>(was_kept ? kNone : p.activation, [&](auto kind) {
    run_rows<kPass, kPass == Pass::kStatistics ? kNone : kind()>(p, maps, begin, end);
  });
}

void normalize(Pass pass, Type type, const norm::Problem& problem, int64_t begin, int64_t end) {
  with_type(type, [&]<class T>(T) {
    norm::with_constant(pass, [&](auto constant) { run_pass<constant(), T>(problem, begin, end); });
  });
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(normalize);
void normalize(norm::Pass pass, Type type, const norm::Problem& problem, int64_t begin,
               int64_t end) {
  HWY_DYNAMIC_DISPATCH(normalize)(pass, type, problem, begin, end);
}

}  // namespace trainer::simd
#endif
