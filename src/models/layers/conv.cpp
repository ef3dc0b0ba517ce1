#include "trainer/models/layers/conv.h"

#include <cmath>

#include "models/layers/fusion.h"
#include "models/layers/mobile_fusion.h"
#include "ops/fast_kernels.h"
#include "ops/linear_gelu.h"
#include "trainer/models/layers/cost.h"

namespace trainer {
namespace {

bool suits_fused_kernel(const at::Tensor& input) {
  return uses(FastPath::kConvolution) && suits_simd_kernels(input);
}

}  // namespace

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

at::Tensor Projection::report_cost(const at::Tensor& output) const {
  const int64_t outputs = c10::multiply_integers(output.sizes().slice(1));
  return CostLedger::report(*this, outputs * weight_.numel() / weight_.size(0), output);
}

at::Tensor Projection::project(const at::Tensor& input, const ConvGeometry& geometry,
                               LayerRow& row) const {
  const bool infers = packed() != nullptr;
  const Fusable folded = infers && row.next().folds_into == weight_.dim() ? row.next() : Fusable{};
  const Layer* const absorbed = folded.fold ? row.take_next() : nullptr;

  ConvEpilogue ending{folded.activation.value_or(Activation::kNone)};
  if (ending.activation == Activation::kNone) {
    if (const Fusable next = row.next(); next.is_activation()) {
      ending.activation = next.activation.value_or(Activation::kNone);
      row.take_next();
    } else if (row.at_end()) {
      ending = std::exchange(row.ending(), {});
    }
  }
  if (!infers)
    return report_cost(
        fused_conv(input, weight_, bias_, geometry, ending, {}, &row.ending().addend));
  const auto source = [&] {
    return folded.fold ? folded.fold(weight_, bias_) : std::pair{weight_, bias_};
  };
  return report_cost(packed_->alone[absorbed](input, weight_, source, geometry, ending));
}

Conv2d::Conv2d(int64_t inputs, int64_t outputs, const ConvOptions& options)
    : Projection({outputs, inputs / options.groups, options.kernel, options.kernel}, options.bias),
      options_(options) {}

int64_t Conv2d::padding_for(int64_t side) const {
  if (options_.padding == Padding::kSame)
    return std::max<int64_t>(options_.kernel - 1 - (side - 1) % options_.stride, 0);
  return options_.padding == Padding::kNone ? 0 : options_.kernel / 2 * 2;
}

std::pair<at::Tensor, ConvGeometry> Conv2d::pad(const at::Tensor& input) const {
  const int64_t rows = padding_for(input.size(-2));
  const int64_t columns = padding_for(input.size(-1));
  if (options_.padding == Padding::kNone || (rows == columns && rows == options_.kernel / 2 * 2))
    return {input, {options_.stride, rows / 2, options_.groups}};
  return {at::constant_pad_nd(input, {columns / 2, (columns + 1) / 2, rows / 2, (rows + 1) / 2}),
          {options_.stride, 0, options_.groups}};
}

at::Tensor Conv2d::forward(const at::Tensor& input) {
  const auto [padded, geometry] = pad(input);
  return report_cost(conv2d(padded, weight(), bias(), geometry));
}

Fusable Conv2d::fusable() {
  return {.run =
              [this](const at::Tensor& input, LayerRow& row) {
                if (!suits_fused_kernel(input)) return at::Tensor();
                if (packed() != nullptr) {
                  if (at::Tensor output = run_mobile_block(*this, input, row, *packed());
                      output.defined())
                    return output;
                }
                const auto [padded, geometry] = pad(input);
                return project(padded, geometry, row);
              },
          .convolution = this};
}

at::Tensor Linear::forward(const at::Tensor& input) {
  return report_cost(trainer::linear(input, weight(), bias()));
}

Fusable Linear::fusable() {
  return {.run = [this](const at::Tensor& input, LayerRow& row) {
    if (suits_fused_kernel(input)) return project(input, {}, row);
    const Fusable next = row.next();
    if (input.is_cpu() || !next.is_activation() || next.activation != Activation::kGelu)
      return at::Tensor();
    row.take_next();
    return report_cost(linear_gelu(input, weight(), bias()));
  }};
}

}  // namespace trainer
