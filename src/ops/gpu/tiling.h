#pragma once

#include <algorithm>

#include "ops/gpu/thread.h"

// How kernels walk a matrix [rows][channels]: a thread keeps to 8 neighbouring channels, which it
// moves 16 bytes at a time.
namespace trainer::gpu {

inline constexpr int kWidth = 8;

template <class T>
struct alignas(16) Pack : std::array<T, kWidth> {};
using Floats = Pack<float>;

template <class T>
TRAINER_DEVICE Pack<T> load(const T* source) {
  return *static_cast<const Pack<T>*>(__builtin_assume_aligned(source, 16));
}

template <class Visit>
TRAINER_DEVICE void for_width(const Visit& visit) {
  TRAINER_UNROLL
  for (int i = 0; i < kWidth; ++i) visit(i);
}

template <class T>
TRAINER_DEVICE void store(const Floats& values, T* target) {
  Pack<T> rounded;
  for_width([&](int i) { rounded[i] = static_cast<T>(values[i]); });
  *static_cast<Pack<T>*>(__builtin_assume_aligned(target, 16)) = rounded;
}

/// The shared memory of Tiling::sum_down().
using ColumnSums = std::array<float, size_t{kThreads} * kWidth>;

/// A block's threads are `across` x `down`. The blocks are `strips` of channels x `chunks` of rows.
struct Tiling {
  /// Six blocks for each of an H100's SMs. BatchNorm's kernels take 70 to 115 registers, so
  /// two or three blocks run on one at a time, and either makes whole waves. It is fixed, since it
  /// orders the sums.
  static constexpr int64_t kBlocks = 792;

  /// With `whole_rows`, each row has whole warps of one block; there may be 2048 channels then.
  Tiling(int64_t row_count, int64_t channel_count, bool whole_rows = false)
      : rows(row_count),
        channels(static_cast<int>(channel_count)),
        strips(whole_rows ? 1 : static_cast<int>(divide_up(channels / kWidth, kWarp))),
        across(static_cast<int>(whole_rows ? divide_up(channels / kWidth, kWarp) * kWarp
                                           : divide_up(channels / kWidth, strips))),
        down(kThreads / across),
        chunks(static_cast<int>(
            std::min(divide_up(rows, int64_t{4} * down), divide_up(kBlocks, strips)))) {}

  /// Tiles `count` such matrices, one after the other, so that no block spans two.
  Tiling by_sample(int64_t count) const {
    Tiling each = *this;
    each.samples = static_cast<int>(count);
    each.chunks = static_cast<int>(std::clamp<int64_t>(kBlocks / (strips * count), 1, chunks));
    return each;
  }

  int64_t blocks() const { return int64_t{strips} * chunks * samples; }

  /// The index of this block's chunk among those of all samples.
  TRAINER_DEVICE int part() const { return block_index() / strips; }
  TRAINER_DEVICE int sample() const { return part() / chunks; }
  TRAINER_DEVICE int chunk() const { return part() % chunks; }
  TRAINER_DEVICE int first_channel() const { return block_index() % strips * across * kWidth; }
  TRAINER_DEVICE int channel() const { return first_channel() + thread_index() % across * kWidth; }
  TRAINER_DEVICE int row_in_block() const { return thread_index() / across; }
  TRAINER_DEVICE bool has_work() const { return row_in_block() < down && channel() < channels; }

  /// Calls use(offset, read(offset)) for this thread's rows. Reading a few before using any keeps
  /// enough loads in flight to fill the bus.
  template <int kAtOnce, class Read, class Use>
  TRAINER_DEVICE void for_own_rows(const Read& read, const Use& use) const {
    const int64_t step = int64_t{chunks} * down * channels;
    const int64_t end = (sample() + 1) * rows * channels;
    const int64_t first_row = sample() * rows + int64_t{chunk()} * down + row_in_block();
    for (int64_t at = first_row * channels + channel(); at < end; at += kAtOnce * step) {
      std::array<decltype(read(at)), kAtOnce> found;
      TRAINER_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (at + i * step < end) found[i] = read(at + i * step);
      }
      TRAINER_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (at + i * step < end) use(at + i * step, found[i]);
      }
    }
  }

  /// Adds up the block's rows into its channels of `sums`. All its threads must call it.
  TRAINER_DEVICE void sum_down(const Floats& own, ColumnSums& shared, float* sums) const {
    for_width([&](int i) { shared[thread_index() * kWidth + i] = own[i]; });
    sync_block();
    const int width = across * kWidth;
    for (int c = thread_index(); c < width && first_channel() + c < channels; c += kThreads) {
      float sum = 0;
      for (int row = 0; row < down; ++row) sum += shared[row * width + c];
      sums[first_channel() + c] = sum;
    }
    sync_block();
  }

  int64_t rows;
  int channels;
  int strips;
  int across;
  int down;
  int chunks;
  int samples = 1;
};

}  // namespace trainer::gpu
