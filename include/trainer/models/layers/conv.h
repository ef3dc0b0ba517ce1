#pragma once

#include "trainer/models/layers/layer.h"
#include "trainer/ops/conv.h"

namespace trainer {

/// A layer that multiplies by a weight [outputs, inputs, ...] and may add a bias. By default it is
/// initialised as in PyTorch.
class Projection : public Layer {
 public:
  void reset_parameters() override;
  /// Also zeroes the bias.
  void reset_normal(double deviation) const;

  const at::Tensor& weight() const { return weight_; }
  /// May be undefined.
  const at::Tensor& bias() const { return bias_; }
  double fan_in() const;
  double fan_out() const;

 protected:
  Projection(at::IntArrayRef sizes, bool with_bias);

 private:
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
  int64_t groups() const { return options_.groups; }

 private:
  friend class Fusion;

  /// The input with any uneven padding, and the geometry for that.
  std::pair<at::Tensor, ConvGeometry> pad(const at::Tensor& input) const;

  ConvOptions options_;
};

class Linear : public Projection {
 public:
  Linear(int64_t inputs, int64_t outputs, bool with_bias = true)
      : Projection({outputs, inputs}, with_bias) {}

  at::Tensor forward(const at::Tensor& input) override;
};

}  // namespace trainer
