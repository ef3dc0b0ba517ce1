#include "ops/simd/target.h"

#include "core/processor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/target.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

Target this_target() {
  constexpr bool kDot = HWY_NATIVE_DOT_BF16 != 0;
  constexpr std::string_view kWide = kDot ? "AVX-512 BF16" : "AVX-512";
  return {kLanes == 16 ? kWide : (kLanes == 8 ? "AVX2" : "baseline"), kLanes, kPanelWidth, kDot,
          HWY_TARGET};
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {
namespace {

HWY_EXPORT(this_target);

std::vector<Target> find_targets() {
  int64_t ids = hwy::SupportedTargets();
  // Highway offers its target for bfloat16 only on AMD, but Intel's newer one includes it.
  if ((ids & HWY_AVX3_SPR) != 0) ids |= HWY_AVX3_ZEN4;
  std::vector<Target> found;
  for (ids &= HWY_TARGETS; ids != 0; ids &= ids - 1) {
    hwy::GetChosenTarget().Update(ids);
    found.push_back(HWY_DYNAMIC_DISPATCH(this_target)());
  }
  if (found.front().highway_id == HWY_AVX3_ZEN4 && processor().has_amx) {
    found.insert(found.begin(), found.front());
    found.front().name = "AMX";
    found.front().has_amx = true;
  }
  hwy::GetChosenTarget().Update(found.front().highway_id);
  return found;
}

const Target*& target_in_use() {
  static const Target* chosen = runnable_targets().data();
  return chosen;
}

}  // namespace

const std::vector<Target>& runnable_targets() {
  static const std::vector<Target> all = find_targets();
  return all;
}

const Target& target() { return *target_in_use(); }

void use_target(const Target& target) {
  target_in_use() = &*std::ranges::find(runnable_targets(), target.name, &Target::name);
  hwy::GetChosenTarget().Update(target.highway_id);
}

}  // namespace trainer::simd
#endif
