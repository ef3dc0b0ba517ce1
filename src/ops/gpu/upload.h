#pragma once

#include <numbers>

#include "ops/gpu/thread.h"

namespace trainer::gpu {

/// The columns of a table of boxes to erase.
enum BoxColumn : uint8_t { kLeft, kTop, kRight, kBottom, kFill, kSeed, kBoxColumns };
enum class Fill : uint8_t { kZero, kNoisePerChannel, kNoisePerValue };

/// Standard normal, and a function of the two numbers alone: SplitMix64, then Box and Muller's map.
TRAINER_DEVICE float noise_at(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  bits ^= bits >> 31;
  const float above_zero = static_cast<float>((bits >> 40) + 1) * 0x1p-24F;
  const float turn = static_cast<float>(bits & 0xFFFFFF) * 0x1p-23F - 1;
  return std::sqrt(-2 * std::log(above_zero)) * fast_cos(turn * std::numbers::pi_v<float>);
}

/// Mixes, normalises and erases a batch of bytes, with a thread for each pixel. A picture is one
/// view of one sample, with all its frames.
template <class T>
struct Upload {
  int samples;
  int views;
  int pixels_per_picture;
  int height;
  int width;
  /// [sample][view][pixel][3]
  const uint8_t* bytes;
  /// Null, or HostBatch::pending_mixes.
  const float* mixes;
  /// Null, or the weights that make one channel of the three.
  const float* luma;
  const float* mean;
  const float* deviation;
  /// Null, or where each picture's boxes begin in this same table, and then where the last ends.
  const int64_t* boxes;
  /// The result is [view][sample], and within a picture laid out by the two strides.
  T* result;
  int pixel_stride;
  int channel_stride;

  constexpr int blocks_per_picture() const { return (pixels_per_picture - 1) / kThreads + 1; }
  int64_t blocks() const { return int64_t{blocks_per_picture()} * samples * views; }

  TRAINER_DEVICE void operator()() const {
    const int picture = block_index() / blocks_per_picture();
    const int pixel = block_index() % blocks_per_picture() * kThreads + thread_index();
    if (pixel >= pixels_per_picture) return;
    const int x = pixel % width;
    const int y = pixel / width % height;
    std::array<float, 3> colour = mixed(picture, pixel, x, y);
    const int channels = luma != nullptr ? 1 : 3;
    if (luma != nullptr)
      colour[0] = colour[0] * luma[0] + colour[1] * luma[1] + colour[2] * luma[2];
    const int64_t* const box = box_over(picture, x, y);
    T* const target = result + int64_t{picture} * pixels_per_picture * channels;
    TRAINER_UNROLL
    for (int c = 0; c < 3; ++c) {
      if (c >= channels) continue;
      target[pixel * pixel_stride + c * channel_stride] = static_cast<T>(
          box != nullptr ? filling(box, pixel, c) : (colour[c] - mean[c]) / deviation[c]);
    }
  }

  TRAINER_DEVICE std::array<float, 3> mixed(int picture, int pixel, int x, int y) const {
    const auto colour_of = [&](int64_t sample) {
      const uint8_t* const at =
          bytes + ((sample * views + picture / samples) * pixels_per_picture + pixel) * 3;
      return std::array{static_cast<float>(at[0]), static_cast<float>(at[1]),
                        static_cast<float>(at[2])};
    };
    const int64_t sample = picture % samples;
    std::array<float, 3> colour = colour_of(sample);
    if (mixes == nullptr) return colour;
    const float* const mix = mixes + 6 * sample;
    const auto whole = [&](int column) { return static_cast<int>(mix[column]); };
    const bool cut = x >= whole(2) && y >= whole(3) && x < whole(4) && y < whole(5);
    const float own = cut ? 0 : mix[1];
    const std::array<float, 3> partner = colour_of(whole(0));
    TRAINER_UNROLL
    for (int c = 0; c < 3; ++c)
      colour[c] = std::floor(partner[c] + (colour[c] - partner[c]) * own + 0.5F);
    return colour;
  }

  /// Returns the last erasing box that covers the pixel, or null.
  TRAINER_DEVICE const int64_t* box_over(int picture, int x, int y) const {
    if (boxes == nullptr) return nullptr;
    const int64_t* found = nullptr;
    for (int64_t at = boxes[picture]; at < boxes[picture + 1]; at += kBoxColumns) {
      const int64_t* const box = boxes + at;
      if (x >= box[kLeft] && y >= box[kTop] && x < box[kRight] && y < box[kBottom]) found = box;
    }
    return found;
  }

  TRAINER_DEVICE static float filling(const int64_t* box, int64_t pixel, int c) {
    const auto fill = static_cast<Fill>(box[kFill]);
    if (fill == Fill::kZero) return 0;
    return noise_at(box[kSeed], fill == Fill::kNoisePerValue ? 3 * pixel + c : c);
  }
};

}  // namespace trainer::gpu
