#pragma once

#include "trainer/models/layers/layer.h"
#include "trainer/ops/conv.h"

namespace trainer {

class LayerRow;
struct PackedWeights;

/// A layer that multiplies by a weight [outputs, inputs, ...] and may add a bias. By default it is
/// initialised as in PyTorch.
class Projection : public Layer {
 public:
  void reset_parameters() override;
  /// Draws the weight from a normal distribution, and zeroes the bias.
  void reset_normal(double deviation) const;

  const at::Tensor& weight() const { return weight_; }
  /// The bias is undefined if the layer has none.
  const at::Tensor& bias() const { return bias_; }
  double fan_in() const;
  double fan_out() const;

 protected:
  Projection(at::IntArrayRef sizes, bool with_bias);

  /// Runs our CPU kernel, fused with the activation and the residual add that follow in `row`.
  /// In inference, a BatchNorm or a LayerScale is folded into the weight first.
  at::Tensor project(const at::Tensor& input, const ConvGeometry& geometry, LayerRow& row) const;
  at::Tensor report_cost(const at::Tensor& output) const;
  /// Null unless this is a pass for inference, and an InferenceWeights lives.
  PackedWeights* packed() const { return at::GradMode::is_enabled() ? nullptr : packed_.get(); }

 private:
  friend class InferenceWeights;

  /// The weights packed for inference; null unless an InferenceWeights lives.
  std::shared_ptr<PackedWeights> packed_;
  at::Tensor weight_;
  at::Tensor bias_;
};

enum class Padding : uint8_t {
  kHalf,  ///< kernel / 2 on every side
  kSame,  ///< TensorFlow's: the least for ceil(input / stride) outputs, any odd pixel at the end
  kNone,
};

struct ConvOptions {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t groups = 1;
  bool bias = false;
  Padding padding = Padding::kHalf;
};

class Conv2d : public Projection {
 public:
  Conv2d(int64_t inputs, int64_t outputs, const ConvOptions& options = {});

  at::Tensor forward(const at::Tensor& input) override;
  Fusable fusable() override;
  int64_t groups() const { return options_.groups; }
  const ConvOptions& options() const { return options_; }
  /// The padding of a side of this length, at both of its ends together.
  int64_t padding_for(int64_t side) const;

 private:
  /// Applies any asymmetric padding, and returns the input with the geometry to convolve it by.
  std::pair<at::Tensor, ConvGeometry> pad(const at::Tensor& input) const;

  ConvOptions options_;
};

class Linear : public Projection {
 public:
  Linear(int64_t inputs, int64_t outputs, bool with_bias = true)
      : Projection({outputs, inputs}, with_bias) {}

  at::Tensor forward(const at::Tensor& input) override;
  Fusable fusable() override;
};

}  // namespace trainer
