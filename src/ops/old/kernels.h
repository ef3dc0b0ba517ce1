#pragma once

#include <cstdint>

#include "ops/norm_kernel.h"

// Float32 kernels on raw, channels-last memory. Their sources are compiled for AVX2, so call them
// only where has_simd_kernels() says so. None of their results depends on the order of threads.
namespace trainer::simd {

inline constexpr int64_t kLanes = 8;

struct Matrix {
  const float* data;
  /// One of the two is 1.
  int64_t row_stride;
  int64_t column_stride = 1;

  Matrix transposed() const { return {data, column_stride, row_stride}; }
  const float* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
};

/// result[rows, columns] = left[rows, depth] x right[depth, columns].
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix left;
  Matrix right;
  float* result;
  int64_t result_stride;
  /// Adds to what the result holds.
  bool accumulate = false;
  /// Null, or a row to add to each row.
  const float* bias = nullptr;
};

void multiply(const Product& product);
void multiply_on_this_thread(const Product& product);

struct ConvShape {
  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t inputs;
  int64_t outputs;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;

  int64_t out_height() const { return (height + 2 * padding - kernel) / stride + 1; }
  int64_t out_width() const { return (width + 2 * padding - kernel) / stride + 1; }
};

/// One way to convolve. Weights are [outputs][kernel][kernel][inputs], and `bias` may be null.
struct ConvKernels {
  void (*forward)(const ConvShape&, const float* input, const float* weight, const float* bias,
                  float* output);
  void (*input_gradient)(const ConvShape&, const float* upstream, const float* weight,
                         float* gradient);
  void (*weight_gradient)(const ConvShape&, const float* upstream, const float* input,
                          float* gradient);
};

/// A 1x1 kernel without stride or padding.
extern const ConvKernels kPointwise;
/// Any kernel.
extern const ConvKernels kUnfolded;
/// A 3x3 kernel with stride 1 and padding 1, on multiples of kLanes channels.
extern const ConvKernels kWinograd;
/// A group for each of a multiple of kLanes channels, and a kernel of at most kLargestDepthwise.
extern const ConvKernels kDepthwise;
inline constexpr int64_t kLargestDepthwise = 9;

/// Runs a pass over `chunks` runs of rows. The channels are a multiple of kLanes.
void normalize(norm::Pass pass, const norm::Problem<float>& problem, int64_t chunks);

/// The gradients of input[sample][pixel][channel] * gate[sample][channel].
void gate_gradients(int64_t samples, int64_t pixels, int64_t channels, const float* upstream,
                    const float* input, const float* gate, float* input_gradient,
                    float* gate_gradient);

/// Uninitialised working memory from LibTorch's allocator.
class Scratch {
 public:
  explicit Scratch(int64_t floats);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();
  float* data() const { return data_; }

 private:
  float* data_;
};

}  // namespace trainer::simd
