#if defined(TRAINER_SIMD_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINER_SIMD_EPILOGUE_INL_H
#undef TRAINER_SIMD_EPILOGUE_INL_H
#else
#define TRAINER_SIMD_EPILOGUE_INL_H
#endif

#include "ops/simd/activation-inl.h"
#include "ops/simd/product.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {

/// Takes `count` sums of the channels from `c` on through the epilogue, to the pixel at `start`.
template <Activation kKind>
HWY_INLINE void finish(const Epilogue& epilogue, Vector sum, int64_t start, int64_t c,
                       int64_t count) {
  if (epilogue.bias != nullptr) sum += load(epilogue.bias + c, count);
  if (epilogue.addend) sum += load(epilogue.addend, start + c, count);
  if (kKind != Activation::kNone && epilogue.unactivated)
    store(sum, epilogue.unactivated, start + c, count);
  store(activated<kKind>(sum), epilogue.result, start + c, count);
}

}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
