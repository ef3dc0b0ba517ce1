#include "models/layers/fusion.h"

#include "models/layers/tap.h"
#include "ops/layer_norm.h"
#include "ops/linear_gelu.h"
#include "trainer/models/layers/batch_norm.h"
#include "trainer/models/layers/cost.h"
#include "trainer/models/layers/transformer.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

thread_local InferenceWeights* weights_in_use = nullptr;

// A subclass may compute something else.
template <class T>
T* exactly(Layer* layer) {
  return layer != nullptr && typeid(*layer) == typeid(T) ? static_cast<T*>(layer) : nullptr;
}

}  // namespace

// Runs a row of layers, of which each may take some of those after it along.
class Fusion {
 public:
  Fusion(std::span<const std::shared_ptr<Layer>> layers, ConvEnding ending)
      : ending_(std::move(ending)) {
    append(layers);
  }

  at::Tensor run(at::Tensor x) {
    while (Layer* layer = peek()) {
      ++next_;
      const bool fuses = uses(FastPath::kConvolution) && suits_simd_kernels(x);
      if (auto* attention = exactly<Attention>(layer)) {
        x = attention->mix(x, std::nullopt);
        layer = attention->proj_.get();
      }
      if (auto* conv = exactly<Conv2d>(layer); conv != nullptr && fuses) {
        const auto [padded, geometry] = conv->pad(x);
        x = project(*conv, padded, geometry);
      } else if (auto* linear = exactly<Linear>(layer); linear != nullptr && fuses) {
        InputTap::offer(*linear, x);
        x = project(*linear, x, {});
      } else if (linear != nullptr && !x.is_cpu() && gelu_follows()) {
        ++next_;
        x = report(*linear, linear_gelu(x, linear->weight(), linear->bias()));
      } else if (auto* block = exactly<TransformerBlock>(layer)) {
        x = run_blocks_from(*block, x);
      } else if (peek() == nullptr && ending_.addend.defined()) {
        return layer->forward_adding(x, ending_.addend, ending_.activation);
      } else {
        x = layer->forward(x);
      }
    }
    return ending_.addend.defined() ? activate(x + ending_.addend, ending_.activation) : x;
  }

 private:
  void append(std::span<const std::shared_ptr<Layer>> layers) {
    for (const auto& layer : layers) {
      const Sequential* nested = exactly<Sequential>(layer.get());
      if (nested == nullptr) nested = exactly<Mlp>(layer.get());
      if (nested != nullptr) {
        append(nested->layers());
      } else {
        row_.push_back(layer.get());
      }
    }
  }

  Layer* peek() const { return next_ < row_.size() ? row_[next_] : nullptr; }

  bool gelu_follows() const {
    const auto* activate = exactly<Activate>(peek());
    return activate != nullptr && activate->activation_ == Activation::kGelu;
  }

  at::Tensor run_blocks_from(TransformerBlock& first, const at::Tensor& input) {
    PendingSum x = first.advance({input});
    for (; auto* block = exactly<TransformerBlock>(peek()); ++next_)
      x = block->advance(std::move(x));
    return x.total();
  }

  static at::Tensor report(const Projection& layer, const at::Tensor& output) {
    const at::Tensor& weight = layer.weight();
    const int64_t outputs = c10::multiply_integers(output.sizes().slice(1));
    return CostLedger::report(layer, outputs * weight.numel() / weight.size(0), output);
  }

  at::Tensor project(const Projection& layer, const at::Tensor& input,
                     const ConvGeometry& geometry) {
    const at::Tensor& weight = layer.weight();
    const bool infers = weights_in_use != nullptr && !at::GradMode::is_enabled();
    BatchNorm* norm = infers && weight.dim() == 4 ? exactly<BatchNorm>(peek()) : nullptr;
    if (norm != nullptr && norm->is_training()) norm = nullptr;
    const LayerScale* scale = infers && weight.dim() == 2 ? exactly<LayerScale>(peek()) : nullptr;
    const Layer* absorbed = norm != nullptr || scale != nullptr ? row_[next_++] : nullptr;

    ConvEnding ending{norm != nullptr ? norm->activation_ : Activation::kNone};
    if (ending.activation == Activation::kNone) {
      if (const auto* activate = exactly<Activate>(peek())) {
        ending.activation = activate->activation_;
        ++next_;
      } else if (peek() == nullptr) {
        ending = std::exchange(ending_, {});
      }
    }
    const at::Tensor output =
        infers ? weights_in_use->packed_[{&layer, absorbed}](
                     input, weight,
                     [&] { return scale != nullptr ? folded(layer, *scale) : folded(layer, norm); },
                     geometry, ending)
               : fused_conv(input, weight, layer.bias(), geometry, ending, {}, &ending_.addend);
    return report(layer, output);
  }

  static std::pair<at::Tensor, at::Tensor> folded(const Projection& layer,
                                                  const LayerScale& scale) {
    const at::Tensor& bias = layer.bias();
    return {layer.weight() * scale.gamma_.unsqueeze(1),
            bias.defined() ? bias * scale.gamma_ : bias};
  }

  static std::pair<at::Tensor, at::Tensor> folded(const Projection& layer, const BatchNorm* norm) {
    if (norm == nullptr) return {layer.weight(), layer.bias()};
    const RunningStatistics& running = norm->running_;
    const at::Tensor scale = norm->weight_ / (running.variance + norm->eps_).sqrt();
    const at::Tensor offset = layer.bias().defined() ? layer.bias() - running.mean : -running.mean;
    return {layer.weight() * scale.view({-1, 1, 1, 1}), norm->bias_ + offset * scale};
  }

  std::vector<Layer*> row_;
  size_t next_ = 0;
  /// Until a layer has taken it.
  ConvEnding ending_;
};

at::Tensor forward_fused(std::span<const std::shared_ptr<Layer>> layers, const at::Tensor& input,
                         const at::Tensor& residual, Activation after) {
  return Fusion(layers, {after, residual}).run(input);
}

InferenceWeights::InUse::InUse(InferenceWeights& weights)
    : outer_(std::exchange(weights_in_use, &weights)) {}

InferenceWeights::InUse::~InUse() { weights_in_use = outer_; }

}  // namespace trainer
