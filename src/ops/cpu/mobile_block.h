#pragma once

#include <c10/core/Allocator.h>

#include <optional>

#include "ops/cpu/product.h"

// The inverted residual block of MobileNets and EfficientNets, for inference. Its expanded map is
// the largest in such a network. Here it is made a sheet at a time, and never leaves the L2 cache.
namespace trainer::cpu {

/// One of the block's convolutions, with its weight in the order of ops/cpu/conv.h.
struct MobileLayer {
  int64_t inputs;
  int64_t outputs;
  float* weight;
  /// It may be null.
  const float* bias;
  Activation activation;
};

struct MobileLayers {
  std::optional<MobileLayer> expansion;
  /// Its inputs are the taps of its kernel.
  MobileLayer depthwise;
  /// Squeeze-excite's layers, if any.
  std::vector<MobileLayer> gate;
  MobileLayer projection;
};

/// The maps of one pass, and how the depthwise convolution goes from one size to the other.
struct MobileShape {
  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t kernel;
  int64_t stride;
  /// The padding before the first row and the first column.
  int64_t top;
  int64_t left;

  int64_t out_height() const { return blocks_of(height, stride); }
  int64_t out_width() const { return blocks_of(width, stride); }
};

class MobileBlock {
 public:
  /// Packs the weights for maps of this type, and for the instruction set in use.
  MobileBlock(const MobileLayers& layers, Type type);

  /// Returns activation(block(input) + addend) in `result`, with the projection's activation.
  void run(const MobileShape& shape, Values input, Values addend, Values result) const;

 private:
  /// A layer whose weights are packed. Its bias has zeros up to whole vectors.
  struct Packed {
    int64_t inputs;
    int64_t outputs;
    Activation activation;
    std::vector<float> bias;
    c10::DataPtr words;
  };
  /// Where the depthwise convolution leaves some samples' maps, and the sums of their rows.
  struct Hidden {
    Values maps;
    float* row_sums;
  };
  class Sheet;

  static Packed with_room(const MobileLayer& layer, int64_t words);
  Factor factor_of(int64_t inputs, int64_t outputs, float* weight) const;
  Packed pack_product(const MobileLayer& layer) const;
  Packed pack_expansion(const MobileLayer& layer) const;
  Packed pack_depthwise(const MobileLayer& layer) const;
  Panels expansion_panel(const Packed& expansion, int64_t channel) const;

  void fill_sheet(const Sheet& sheet, Values pixels, int64_t channel) const;
  void convolve(const MobileShape& shape, Values input, Hidden hidden) const;
  void gate(const MobileShape& shape, Hidden hidden) const;
  void multiply_by(const Packed& layer, Values left, int64_t left_stride, int64_t rows,
                   Values result, Values addend = {}) const;

  Type type_;
  /// The hidden channels, rounded up to whole vectors.
  int64_t channels_;
  std::optional<Packed> expansion_;
  Packed depthwise_;
  std::vector<Packed> gate_;
  Packed projection_;
};

}  // namespace trainer::cpu
