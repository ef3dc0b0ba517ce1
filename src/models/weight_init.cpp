#include "models/weight_init.h"

#include <numbers>

#include "core/text.h"
#include "trainer/models/layers/conv.h"

namespace trainer {
namespace {

double deviation(const Projection& layer, WeightInit init) {
  constexpr double kMsraGain = 3.26033;
  const double xavier = std::sqrt(2 / (layer.fan_in() + layer.fan_out()));
  const double by_outputs = 1 / std::sqrt(layer.fan_out());
  switch (init) {
    case WeightInit::kXavier:
      return (layer.weight().dim() > 2 ? std::numbers::sqrt2 : kMsraGain) * xavier;
    case WeightInit::kStupid: return by_outputs;
    case WeightInit::kTenth: return 0.1 * by_outputs;
    case WeightInit::kZero: return 0.001 * by_outputs;
    default: return kMsraGain * xavier;
  }
}

}  // namespace

void apply_weight_init(Classifier& model, WeightInit init) {
  if (init == WeightInit::kUnset) return;
  const at::NoGradGuard no_grad;
  model.for_each<Projection>(
      [&](const Projection& layer) { layer.reset_normal(deviation(layer, init)); });
  model.for_each<BatchNorm>([&](BatchNorm& norm) {
    norm.reset_parameters();
    if (init == WeightInit::kCustom) norm.zero_if_branch_end();
  });
}

void adjust_head(const Classifier& model, double scale, double shift) {
  const std::vector<std::string> heads = model.heads();
  for (const auto& [name, tensor] : model.trainable()) {
    if (matches_any(name, heads))
      tensor.detach().mul_(scale).add_(name.ends_with(".bias") ? shift : 0);
  }
}

}  // namespace trainer
