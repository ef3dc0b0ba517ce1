#include <bit>

#include "ops/old/vector.h"

namespace trainer::simd {
namespace {

template <class Floats, class Integers>
struct VectorLanes {
  using Value = Floats;
  static constexpr int64_t kWidth = sizeof(Value) / sizeof(float);

  static Value load(const float* source) {
    Value value;
    std::memcpy(&value, source, sizeof value);
    return value;
  }
  static void store(float* target, Value value) { std::memcpy(target, &value, sizeof value); }

  static void look_ahead(const float* map) { fetch_ahead(map, kWidth); }

  // 2^n e^r, with r within half of ln 2, where the series errs by less than a float's rounding.
  static Value exp(Value x) {
    constexpr float kRounder = 0x1.8p23F + 127;  // adding it leaves n's exponent in the low bits
    x = x < -80 ? Value{} - 80 : x;
    x = x > 80 ? Value{} + 80 : x;
    const Value shifted = x * std::numbers::log2e_v<float> + kRounder;
    const Value n = shifted - kRounder;
    // NOLINTNEXTLINE(*-use-std-numbers): ln 2 in two parts, of which the first multiplies exactly
    const Value r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;
    const Value square = r * r;
    const Value tail = r * (1.0F / 120) + 1.0F / 24 + square * (1.0F / 720);
    const Value series = 1 + r + square * (r * (1.0F / 6) + 0.5F + square * tail);
    return series * std::bit_cast<Value>(std::bit_cast<Integers>(shifted) << 23);
  }
};

using NarrowLanes = VectorLanes<Vector, uint32_t __attribute__((vector_size(sizeof(Vector))))>;
#ifdef __clang__
// Several registers at once, whose long chains of arithmetic overlap.
using WideLanes = VectorLanes<float __attribute__((vector_size(4 * sizeof(Vector)))),
                              uint32_t __attribute__((vector_size(4 * sizeof(Vector))))>;
#else
using WideLanes = NarrowLanes;  // GCC would compare wider vectors one value at a time
#endif

template <norm::Pass kPass, Activation kActivation>
void run_chunk(norm::Problem<float> problem, int64_t chunks, int64_t chunk) {
  problem.activation = kActivation;  // a constant, so that the loop has no branch
  const Share share(problem.rows, chunks, chunk);
  // Narrow maps go a few rows at a time, which keeps a channel's numbers in registers.
  const int64_t block = std::clamp<int64_t>(512 / problem.channels, 1, 8);
  for (int64_t row = share.begin; row < share.end; row += block) {
    const norm::RowRange rows{row, std::min(row + block, share.end), 1};
    int64_t c = 0;
    if constexpr (kActivation == Activation::kSilu && kPass != norm::Pass::kStatistics) {
      for (; c + WideLanes::kWidth <= problem.channels; c += WideLanes::kWidth)
        norm::run<kPass, WideLanes>(problem, rows, c, chunk);
    }
    for (; c < problem.channels; c += kLanes)
      norm::run<kPass, NarrowLanes>(problem, rows, c, chunk);
  }
}

template <norm::Pass kPass>
auto chunk_runner(Activation activation) {
  switch (activation) {
    case Activation::kRelu: return run_chunk<kPass, Activation::kRelu>;
    case Activation::kRelu6: return run_chunk<kPass, Activation::kRelu6>;
    case Activation::kSilu: return run_chunk<kPass, Activation::kSilu>;
    case Activation::kHardSwish: return run_chunk<kPass, Activation::kHardSwish>;
    default: return run_chunk<kPass, Activation::kNone>;
  }
}

}  // namespace

void normalize(norm::Pass pass, const norm::Problem<float>& problem, int64_t chunks) {
  norm::with_constant(pass, [&](auto constant) {
    const auto run = chunk_runner<constant()>(problem.activation);
    in_parallel(chunks, [&](int64_t chunk) { run(problem, chunks, chunk); });
  });
}

}  // namespace trainer::simd
