#include "ops/simd/update.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/update.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

// Formulas are plain arithmetic, which the compiler turns into this target's vectors. The arguments
// are copies, which no store in the loop can change.
template <bool kAverages, class Formula>
HWY_FLATTEN UpdateSums run_formula(Formula formula, UpdateNumbers numbers, UpdateSpan span,
                                   int64_t begin, int64_t end) {
  float sum0 = 0;
  float sum1 = 0;
  float sum2 = 0;
  float sum3 = 0;
#pragma omp simd reduction(+ : sum0, sum1, sum2, sum3)
  for (int64_t i = begin; i < end; ++i) {
    const float gradient =
        std::clamp(span.gradient[i] * numbers.scale, -numbers.limit, numbers.limit);
    UpdateElement e{numbers, span.weight[i], span.first[i], span.second[i], gradient, span.factor};
    formula(e);
    if constexpr (kAverages) span.average[i] += (e.weight - span.average[i]) * e.average_share;
    sum0 += e.sums[0];
    sum1 += e.sums[1];
    sum2 += e.sums[2];
    sum3 += e.sums[3];
  }
  return {sum0, sum1, sum2, sum3};
}

UpdateSums update_span(const formula::Any& any, const UpdateNumbers& numbers,
                       const UpdateSpan& span) {
  // Short sums keep their digits even where a compiler adds one element after another.
  constexpr int64_t kPiece = 4096;
  UpdateSums total{};
  for (int64_t begin = 0; begin < span.size; begin += kPiece) {
    const int64_t end = std::min(begin + kPiece, span.size);
    const UpdateSums sums = std::visit(
        [&](const auto& formula) {
          return span.average ? run_formula<true>(formula, numbers, span, begin, end)
                              : run_formula<false>(formula, numbers, span, begin, end);
        },
        any);
    for (size_t k = 0; k < total.size(); ++k) total[k] += sums[k];
  }
  return total;
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(update_span);

UpdateSums update_span(const formula::Any& formula, const UpdateNumbers& numbers,
                       const UpdateSpan& span) {
  return HWY_DYNAMIC_DISPATCH(update_span)(formula, numbers, span);
}

}  // namespace trainer::simd
#endif
