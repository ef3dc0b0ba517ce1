#include "ops/simd/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/target.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

const Target* this_target() {
  constexpr bool kDot = HWY_NATIVE_DOT_BF16 != 0;
  constexpr std::string_view kWide = kDot ? "AVX-512 BF16" : "AVX-512";
  static constexpr Target kTarget{kLanes == 16 ? kWide : (kLanes == 8 ? "AVX2" : "baseline"),
                                  kLanes, kPanelWidth, kDot, HWY_TARGET};
  return &kTarget;
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(this_target);

const Target& target() { return *HWY_DYNAMIC_DISPATCH(this_target)(); }

const std::vector<Target>& runnable_targets() {
  static const std::vector<Target> all = [] {
    std::vector<Target> found;
    for (const int64_t id : hwy::SupportedAndGeneratedTargets()) {
      hwy::GetChosenTarget().Update(id);
      found.push_back(target());
    }
    use_target(found.front());
    return found;
  }();
  return all;
}

void use_target(const Target& target) { hwy::GetChosenTarget().Update(target.highway_id); }

}  // namespace trainer::simd
#endif
