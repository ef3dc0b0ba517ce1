#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The values of the keys that pick one of a few behaviours. Each names() lists how config.yaml
// spells the enumerators, in their order.

namespace trainer {

enum class Toggle : uint8_t { kAuto, kOn, kOff };
constexpr auto names(Toggle) { return std::array{"auto", "true", "false"}; }

enum class AmpDtype : uint8_t { kAuto, kFloat16, kBFloat16 };
constexpr auto names(AmpDtype) { return std::array{"auto", "float16", "bfloat16"}; }

enum class CacheKind : uint8_t { kUnset, kMemory, kDisk };
constexpr auto names(CacheKind) { return std::array{"", "memory", "disk"}; }

enum class GlobalPool : uint8_t {
  kUnset,
  kAvg,
  kMax,
  kAvgMax,
  kCatAvgMax,
  kToken,
  kMap,
  kTokenAvg,
  kTokenAvgMax
};
constexpr auto names(GlobalPool) {
  return std::array{"",      "avg", "max",      "avgmax",     "catavgmax",
                    "token", "map", "tokenavg", "tokenavgmax"};
}

enum class WeightInit : uint8_t { kUnset, kMsraPrelu, kCustom, kXavier, kStupid, kTenth, kZero };
constexpr auto names(WeightInit) {
  return std::array{"", "MSRAPrelu", "custom", "xavier", "stupid", "01", "zero"};
}

enum class FcCompress : uint8_t { kFull, kGrouped, kFactorized };
constexpr auto names(FcCompress) { return std::array{"fully_fc", "group_fc", "fact_fc"}; }

enum class DistBn : uint8_t { kUnset, kReduce, kBroadcast };
constexpr auto names(DistBn) { return std::array{"", "reduce", "broadcast"}; }

enum class AaFlavor : uint8_t { kAuto, kTimm, kCotnet };
constexpr auto names(AaFlavor) { return std::array{"auto", "timm", "cotnet"}; }

enum class EraseMode : uint8_t { kConst, kRand, kPixel };
constexpr auto names(EraseMode) { return std::array{"const", "rand", "pixel"}; }

enum class MixMode : uint8_t { kBatch, kPair, kElem, kHalf };
constexpr auto names(MixMode) { return std::array{"batch", "pair", "elem", "half"}; }

enum class MixPartner : uint8_t { kFlip, kRandom };
constexpr auto names(MixPartner) { return std::array{"flip", "random"}; }

enum class CropMode : uint8_t { kUnset, kCenter, kSquash, kBorder, kCenterFloor };
constexpr auto names(CropMode) {
  return std::array{"", "center", "squash", "border", "center_floor"};
}

enum class TrainInterpolation : uint8_t { kUnset, kRandom, kBilinear, kBicubic };
constexpr auto names(TrainInterpolation) { return std::array{"", "random", "bilinear", "bicubic"}; }

enum class EvalInterpolation : uint8_t { kUnset, kBilinear, kBicubic };
constexpr auto names(EvalInterpolation) { return std::array{"", "bilinear", "bicubic"}; }

enum class ScheduleKind : uint8_t {
  kStep,
  kCosine,
  kTanh,
  kPlateau,
  kMultiStep,
  kPoly,
  kLinear,
  kWsd
};
constexpr auto names(ScheduleKind) {
  return std::array{"step", "cosine", "tanh", "plateau", "multistep", "poly", "linear", "wsd"};
}

enum class DecayShape : uint8_t { kLinear, kOneMinusRoot, kCosine };
constexpr auto names(DecayShape) { return std::array{"linear", "1-sqrt", "cosine"}; }

enum class LrScale : uint8_t { kUnset, kLinear, kSqrt };
constexpr auto names(LrScale) { return std::array{"", "linear", "sqrt"}; }

enum class ClipMode : uint8_t { kNorm, kValue, kAgc };
constexpr auto names(ClipMode) { return std::array{"norm", "value", "agc"}; }

enum class ClassFrom : uint8_t { kUnset, kParent, kGrandparent, kPath, kTop, kName };
constexpr auto names(ClassFrom) {
  return std::array{"", "parent", "grandparent", "path", "top", "name"};
}

enum class CellMeaning : uint8_t { kRefuse, kNegative, kPositive, kIgnore };
constexpr auto names(CellMeaning) { return std::array{"refuse", "negative", "positive", "ignore"}; }

enum class RegressionLoss : uint8_t { kMse, kL1, kHuber };
constexpr auto names(RegressionLoss) { return std::array{"mse", "l1", "huber"}; }

enum class Probe : uint8_t { kUnset, kOnly, kFirst };
constexpr auto names(Probe) { return std::array{"", "only", "first"}; }

enum class EvalMetric : uint8_t {
  kTop1,
  kTop5,
  kLoss,
  kMacroF1,
  kBalancedAccuracy,
  kAuroc,
  kEce,
  kMap,
  kMicroF1,
  kMae,
  kRmse,
  kR2
};
constexpr auto names(EvalMetric) {
  return std::array{"top1",  "top5", "loss", "macro_f1", "balanced_accuracy",
                    "auroc", "ece",  "map",  "micro_f1", "mae",
                    "rmse",  "r2"};
}

template <class T>
concept Choice = requires(T value) { names(value); };

template <Choice T>
constexpr std::string_view name_of(T value) {
  return names(value)[static_cast<size_t>(value)];
}

}  // namespace trainer
