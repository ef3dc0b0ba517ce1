#pragma once

#include "ops/gpu/tiling.h"

// The passes of squeeze-excite over maps [samples][pixels][channels]. The tiling is by sample.
namespace trainer::gpu {

template <class T>
struct SumPixels {
  using Shared = ColumnSums;

  Tiling tiling;
  const T* maps;
  /// Null, or maps to multiply by first.
  const T* factors;
  float scale;
  /// [samples][chunks][channels]
  float* parts;

  int64_t blocks() const { return tiling.blocks(); }

  TRAINER_DEVICE void operator()(Shared& shared) const {
    using Row = std::array<Pack<T>, 2>;
    Floats sums{};
    const auto read = [&](int64_t at) {
      return Row{load(maps + at), factors != nullptr ? load(factors + at) : Pack<T>{}};
    };
    const auto use = [&](int64_t /*at*/, const Row& row) {
      for_width([&](int i) {
        sums[i] += static_cast<float>(row[0][i]) *
                   (factors != nullptr ? static_cast<float>(row[1][i]) : 1);
      });
    };
    if (tiling.has_work()) tiling.for_own_rows<4>(read, use);
    for_width([&](int i) { sums[i] *= scale; });
    tiling.sum_down(sums, shared, parts + int64_t{tiling.part()} * tiling.channels);
  }
};

/// Computes maps * gate + shift * shift_scale.
template <class T>
struct ScalePixels {
  Tiling tiling;
  const T* maps;
  /// `gate` and `shift` are [samples][channels], and `shift` may be null.
  const T* gate;
  const T* shift;
  float shift_scale;
  T* result;

  int64_t blocks() const { return tiling.blocks(); }

  TRAINER_DEVICE void operator()() const {
    if (!tiling.has_work()) return;
    const int64_t own = int64_t{tiling.sample()} * tiling.channels + tiling.channel();
    const Pack<T> gates = load(gate + own);
    const Pack<T> shifts = shift != nullptr ? load(shift + own) : Pack<T>{};
    const auto use = [&](int64_t at, const Pack<T>& row) {
      Floats results;
      for_width([&](int i) {
        results[i] = static_cast<float>(row[i]) * static_cast<float>(gates[i]) +
                     static_cast<float>(shifts[i]) * shift_scale;
      });
      store(results, result + at);
    };
    tiling.for_own_rows<4>([&](int64_t at) { return load(maps + at); }, use);
  }
};

}  // namespace trainer::gpu
