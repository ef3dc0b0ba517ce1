#include "trainer/models/layers/conv.h"

#include <cmath>

#include "models/layers/tap.h"
#include "trainer/models/layers/cost.h"

namespace trainer {

Projection::Projection(at::IntArrayRef sizes, bool with_bias)
    : weight_(register_parameter("weight", at::empty(sizes))) {
  if (with_bias) bias_ = register_parameter("bias", at::empty({sizes[0]}));
}

void Projection::reset_parameters() {
  const double bound = 1 / std::sqrt(fan_in());
  weight_.uniform_(-bound, bound);
  if (bias_.defined()) bias_.uniform_(-bound, bound);
}

void Projection::reset_normal(double deviation) const {
  weight_.normal_(0, deviation);
  if (bias_.defined()) bias_.zero_();
}

double Projection::fan_in() const { return static_cast<double>(weight_.select(0, 0).numel()); }
double Projection::fan_out() const { return static_cast<double>(weight_.select(1, 0).numel()); }

Conv2d::Conv2d(int64_t inputs, int64_t outputs, const ConvOptions& options)
    : Projection({outputs, inputs / options.groups, options.kernel, options.kernel}, options.bias),
      options_(options) {}

std::pair<at::Tensor, ConvGeometry> Conv2d::pad(const at::Tensor& input) const {
  ConvGeometry geometry{options_.stride,
                        options_.padding == Padding::kNone ? 0 : options_.kernel / 2,
                        options_.groups};
  at::Tensor x = input;
  if (options_.padding == Padding::kSame) {
    const auto needed = [&](int64_t side) {
      return std::max<int64_t>(options_.kernel - 1 - (side - 1) % options_.stride, 0);
    };
    const int64_t rows = needed(input.size(2));
    const int64_t columns = needed(input.size(3));
    if (rows != 2 * geometry.padding || columns != 2 * geometry.padding) {
      x = at::constant_pad_nd(x, {columns / 2, (columns + 1) / 2, rows / 2, (rows + 1) / 2});
      geometry.padding = 0;
    }
  }
  return {x, geometry};
}

at::Tensor Conv2d::forward(const at::Tensor& input) {
  const auto [padded, geometry] = pad(input);
  const at::Tensor x = conv2d(padded, weight(), bias(), geometry);
  return CostLedger::report(*this, weight().numel() * x.size(2) * x.size(3), x);
}

at::Tensor Linear::forward(const at::Tensor& input) {
  InputTap::offer(*this, input);
  const int64_t rows = c10::multiply_integers(input.sizes().slice(1, input.dim() - 2));
  return CostLedger::report(*this, weight().numel() * rows,
                            trainer::linear(input, weight(), bias()));
}

}  // namespace trainer
