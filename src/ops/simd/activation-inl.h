// Activations and their derivatives. The comparisons are LibTorch's, and let NaN through as it
// does.
#if defined(TRAINER_SIMD_ACTIVATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINER_SIMD_ACTIVATION_INL_H
#undef TRAINER_SIMD_ACTIVATION_INL_H
#else
#define TRAINER_SIMD_ACTIVATION_INL_H
#endif

#include <numbers>

#include "ops/simd/vector-inl.h"
#include "trainer/ops/activation_kind.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {

HWY_INLINE Vector at_least(Vector x, float least) {
  return hn::IfThenElse(x < splat(least), splat(least), x);
}

HWY_INLINE Vector at_most(Vector x, float most) {
  return hn::IfThenElse(x > splat(most), splat(most), x);
}

/// Evaluates by Horner's rule. The coefficients go from the constant term up.
template <class... Higher>
HWY_INLINE Vector polynomial(Vector x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

/// e^x for x up to 80, as 2^n e^r with |r| <= ln 2 / 2. Below -80 it stays at e^-80, which keeps
/// slow denormal numbers out of later products.
HWY_INLINE Vector exponential(Vector x) {
  constexpr float kRounder = 0x1.8p23F + 127;  // adding it leaves n's exponent in the low bits
  x = at_least(x, -80);
  const Vector shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const Vector n = shifted - splat(kRounder);
  // NOLINTNEXTLINE(*-use-std-numbers): ln 2 in two parts, of which the first multiplies exactly
  const Vector nearly = hn::NegMulAdd(n, splat(0x1.62e4p-1F), x);
  const Vector r = hn::NegMulAdd(n, splat(0x1.7f7d1cp-20F), nearly);
  const hn::RebindToUnsigned<Floats> bits;
  return polynomial(r, 1.0F, 1.0F, 0.49999231F, 0.16667115F, 0.04189016F, 0.00831252F) *
         hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
}

/// 1 / x for finite x. With AVX-512, one Newton step is faster than dividing, and within 1 ulp.
HWY_INLINE Vector reciprocal(Vector x) {
  if constexpr (kLanes < 16) return splat(1) / x;
  const Vector guess = hn::ApproximateReciprocal(x);
  return hn::MulAdd(hn::NegMulAdd(x, guess, splat(1)), guess, guess);
}

HWY_INLINE Vector sigmoid(Vector z) {
  return reciprocal(splat(1) + exponential(at_most(hn::Neg(z), 80)));
}

/// The standard normal distribution, by formula 26.2.17 of Abramowitz and Stegun: within 1e-7.
struct Normal {
  Vector density;
  Vector below;
};

HWY_INLINE Normal normal_at(Vector z) {
  constexpr float kPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  const Vector density = exponential(z * z * splat(-0.5F)) * splat(kPeak);
  const Vector t = reciprocal(hn::MulAdd(hn::Abs(z), splat(0.2316419F), splat(1)));
  const Vector tail =
      density * t *
      polynomial(t, 0.319381530F, -0.356563782F, 1.781477937F, -1.821255978F, 1.330274429F);
  return {density, hn::IfThenElse(z < zero(), tail, splat(1) - tail)};
}

HWY_INLINE Vector hard_sigmoid(Vector z) {
  return at_most(at_least(z + splat(3), 0), 6) * splat(1.0F / 6);
}

// A result that is rounded to bfloat16 keeps 8 bits. This gives 11, in half the instructions.

HWY_INLINE Vector rough_power_of_2(Vector x) {
  constexpr float kRounder = 0x1.8p23F + 127;
  const Vector shifted = x + splat(kRounder);
  const hn::RebindToUnsigned<Floats> bits;
  const Vector r = x - (shifted - splat(kRounder));
  // NOLINTNEXTLINE(*-use-std-numbers): a fitted coefficient, which is merely near ln 2
  return polynomial(r, 0.99992807F, 0.69326099F, 0.24261112F, 0.05517167F) *
         hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
}

/// z / (1 + 2^power).
HWY_INLINE Vector rough_gated(Vector z, Vector power) {
  return z * hn::ApproximateReciprocal(splat(1) +
                                       rough_power_of_2(at_most(at_least(power, -100), 100)));
}

HWY_INLINE Vector rough_silu(Vector z) {
  return rough_gated(z, z * splat(-std::numbers::log2e_v<float>));
}

/// The polynomial is a minimax fit, which leaves an error of 3e-5.
HWY_INLINE Vector rough_gelu(Vector z) {
  return rough_gated(z,
                     z * polynomial(at_most(z * z, 36), -2.30112116F, -0.10677588F, 0.00101429F));
}

template <Activation kKind>
HWY_INLINE Vector activated(Vector z) {
  using enum Activation;
  if constexpr (kKind == kRelu) return at_least(z, 0);
  if constexpr (kKind == kRelu6) return at_most(at_least(z, 0), 6);
  if constexpr (kKind == kSilu) return z * sigmoid(z);
  if constexpr (kKind == kHardSwish) return z * hard_sigmoid(z);
  if constexpr (kKind == kGelu) return z * normal_at(z).below;
  if constexpr (kKind == kSigmoid) return sigmoid(z);
  if constexpr (kKind == kHardSigmoid) return hard_sigmoid(z);
  return z;
}

/// The same, after a product of values of the type T.
template <Activation kKind, class T>
HWY_INLINE Vector activated_for(Vector z) {
  if constexpr (kKind == Activation::kSilu && std::is_same_v<T, BFloat16>) return rough_silu(z);
  if constexpr (kKind == Activation::kGelu && std::is_same_v<T, BFloat16>) return rough_gelu(z);
  return activated<kKind>(z);
}

/// The gradient before the activation at `z`, from the one after it.
template <Activation kKind>
HWY_INLINE Vector before_activation(Vector z, Vector upstream) {
  using enum Activation;
  if constexpr (kKind == kRelu) {
    return hn::IfThenZeroElse(z <= zero(), upstream);
  } else if constexpr (kKind == kRelu6) {
    return hn::IfThenZeroElse(hn::Or(z <= zero(), z >= splat(6)), upstream);
  } else if constexpr (kKind == kSilu) {
    const Vector s = sigmoid(z);
    return upstream * s * hn::MulAdd(z, splat(1) - s, splat(1));
  } else if constexpr (kKind == kHardSwish) {
    const Vector inside = upstream * hn::MulAdd(z, splat(1.0F / 3), splat(0.5F));
    return hn::IfThenZeroElse(z <= splat(-3), hn::IfThenElse(z < splat(3), inside, upstream));
  } else if constexpr (kKind == kGelu) {
    const Normal normal = normal_at(z);
    return upstream * hn::MulAdd(z, normal.density, normal.below);
  } else if constexpr (kKind == kSigmoid) {
    const Vector s = sigmoid(z);
    return upstream * s * (splat(1) - s);
  } else if constexpr (kKind == kHardSigmoid) {
    return hn::IfThenElseZero(hn::Abs(z) < splat(3), upstream * splat(1.0F / 6));
  } else {
    return upstream;
  }
}

/// Calls `use` with the activation as a compile-time constant, so that its loop has no branch. It
/// must be `kKind` or come before it.
template <Activation kKind = Activation::kHardSigmoid, class Use>
HWY_INLINE void with_activation(Activation activation, const Use& use) {
  if (activation == kKind) return use(std::integral_constant<Activation, kKind>());
  if constexpr (kKind != Activation::kNone)
    with_activation<static_cast<Activation>(static_cast<int>(kKind) - 1)>(activation, use);
}

}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
