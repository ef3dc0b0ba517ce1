#pragma once

#include "ops/gpu/tiling.h"

// Maxima of 3x3 windows, with stride 2 and padding 1, of maps [samples][height][width][channels].
namespace trainer::gpu {

/// A thread for every 8 channels of every pixel. There must be fewer than 2^31.
struct PixelGrid {
  struct Place {
    int sample;
    int y;
    int x;
    int pack;
  };

  int samples;
  int height;
  int width;
  int packs;

  constexpr PixelGrid halved() const { return {samples, (height + 1) / 2, (width + 1) / 2, packs}; }
  int64_t blocks() const { return divide_up(int64_t{samples} * height * width * packs, kThreads); }

  /// Spare threads get a sample past the last.
  TRAINER_DEVICE Place own_place() const {
    const int index = block_index() * kThreads + thread_index();
    const int pixel = index / packs;
    return {pixel / width / height, pixel / width % height, pixel % width, index % packs};
  }
  TRAINER_DEVICE bool has(int y, int x) const {
    return y >= 0 && y < height && x >= 0 && x < width;
  }
  TRAINER_DEVICE int64_t pack_at(const Place& own, int y, int x) const {
    return ((own.sample * height + y) * width + x) * packs + own.pack;
  }
};

/// Holds the argmax among a window's 9 taps for each of 8 channels, in 4 bits each.
using Winners = int32_t;

template <class T>
struct PoolMaxima {
  PixelGrid inputs;
  const T* input;
  T* output;
  Winners* winners;

  int64_t blocks() const { return inputs.halved().blocks(); }

  TRAINER_DEVICE void operator()() const {
    const PixelGrid outputs = inputs.halved();
    const PixelGrid::Place own = outputs.own_place();
    if (own.sample >= outputs.samples) return;
    Floats best;
    std::array<uint32_t, kWidth> taps;
    for_width([&](int i) {
      best[i] = -INFINITY;
      taps[i] = (own.y == 0 ? 3 : 0) + (own.x == 0 ? 1 : 0);  // the first that is no padding
    });
    TRAINER_UNROLL
    for (int tap = 0; tap < 9; ++tap) {
      const int y = 2 * own.y - 1 + tap / 3;
      const int x = 2 * own.x - 1 + tap % 3;
      if (!inputs.has(y, x)) continue;
      const Pack<T> found = load(input + inputs.pack_at(own, y, x) * kWidth);
      for_width([&](int i) {
        // As in LibTorch, the first of equal values wins, and NaN beats all.
        const auto value = static_cast<float>(found[i]);
        if (!(value > best[i]) && !std::isnan(value)) return;
        best[i] = value;
        taps[i] = tap;
      });
    }
    uint32_t packed = 0;
    for_width([&](int i) { packed |= taps[i] << (4 * i); });
    const int64_t at = outputs.pack_at(own, own.y, own.x);
    store(best, output + at * kWidth);
    winners[at] = static_cast<Winners>(packed);
  }
};

/// Each input gathers the gradients of those of its windows, at most four, that it won.
template <class T>
struct MaxPoolBackward {
  PixelGrid inputs;
  const T* upstream;
  T* result;
  const Winners* winners;

  int64_t blocks() const { return inputs.blocks(); }

  TRAINER_DEVICE void operator()() const {
    const PixelGrid outputs = inputs.halved();
    const PixelGrid::Place own = inputs.own_place();
    if (own.sample >= inputs.samples) return;
    Floats sums{};
    TRAINER_UNROLL
    for (int window = 0; window < 4; ++window) {
      const int y = own.y / 2 + window / 2;
      const int x = own.x / 2 + window % 2;
      const int down = own.y + 1 - 2 * y;
      const int right = own.x + 1 - 2 * x;
      if (down < 0 || right < 0 || !outputs.has(y, x)) continue;
      const int64_t at = outputs.pack_at(own, y, x);
      const Winners won = winners[at];
      const Pack<T> given = load(upstream + at * kWidth);
      for_width([&](int i) {
        if ((won >> (4 * i) & 15) == 3 * down + right) sums[i] += static_cast<float>(given[i]);
      });
    }
    store(sums, result + inputs.pack_at(own, own.y, own.x) * kWidth);
  }
};

}  // namespace trainer::gpu
