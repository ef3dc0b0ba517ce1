#pragma once

#include <array>
#include <cmath>
#include <cstdint>

// All that a kernel knows of CUDA. A kernel is a struct whose call operator is one thread's work;
// if it has a type Shared, that is its block's shared memory. The tests supply these functions on
// the host, and so run the same source. No kernel uses atomics, so each repeats to the bit.
namespace trainer::gpu {

inline constexpr int kThreads = 256;
inline constexpr int kWarp = 32;
inline constexpr int kWarps = kThreads / kWarp;

#ifdef __CUDACC__
#define TRAINER_DEVICE __device__ __forceinline__
#define TRAINER_UNROLL _Pragma("unroll")

TRAINER_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
TRAINER_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }
TRAINER_DEVICE void sync_block() { __syncthreads(); }
template <class T>
TRAINER_DEVICE T shuffle_xor(T value, int lanes) {
  return __shfl_xor_sync(~0U, value, lanes);
}
TRAINER_DEVICE float fast_exp(float x) { return __expf(x); }
TRAINER_DEVICE float fast_cos(float x) { return __cosf(x); }
TRAINER_DEVICE float fast_divide(float x, float y) { return __fdividef(x, y); }
#else
#define TRAINER_DEVICE inline
#define TRAINER_UNROLL

int thread_index();
int block_index();
void sync_block();
double shuffle_xor(double value, int lanes);
inline float shuffle_xor(float value, int lanes) {
  return static_cast<float>(shuffle_xor(double{value}, lanes));
}
inline float fast_exp(float x) { return std::exp(x); }
inline float fast_cos(float x) { return std::cos(x); }
inline float fast_divide(float x, float y) { return x / y; }
#endif

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

TRAINER_DEVICE int lane_index() { return thread_index() % kWarp; }
TRAINER_DEVICE int warp_index() { return thread_index() / kWarp; }

/// Sums over a warp. The whole warp must call it, and every lane gets the sum.
template <class T>
TRAINER_DEVICE T sum_over_warp(T value) {
  TRAINER_UNROLL
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) value += shuffle_xor(value, lanes);
  return value;
}

}  // namespace trainer::gpu
