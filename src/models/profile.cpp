#include "models/profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "trainer/models/layers/cost.h"

namespace trainer {

std::vector<LayerProfile> profile_layers(Classifier& model, at::IntArrayRef sample) {
  const at::NoGradGuard no_grad;
  const bool was_training = model.is_training();
  model.eval();
  const CostLedger ledger;
  // An empty batch gives every layer its shapes and costs nothing.
  std::vector<int64_t> shape{0};
  shape.insert(shape.end(), sample.begin(), sample.end());
  model.forward(at::empty(shape, model.parameters().front().options()));
  model.train(was_training);

  std::map<const torch::nn::Module*, const CostLedger::Entry*> costs;
  for (const CostLedger::Entry& entry : ledger.entries()) costs[entry.layer] = &entry;
  std::vector<LayerProfile> layers;
  const auto describe = [&](const std::string& name, const torch::nn::Module& module) {
    LayerProfile layer{name, {}};
    for (const at::Tensor& parameter : module.parameters(/*recurse=*/false))
      layer.parameters += parameter.numel();
    if (const auto cost = costs.find(&module); cost != costs.end()) {
      layer.output = cost->second->output;
      layer.macs = cost->second->macs;
    }
    if (layer.parameters + layer.macs > 0) layers.push_back(std::move(layer));
  };
  describe(fmt::format("{}", fmt::join(model.named_parameters(/*recurse=*/false).keys(), ", ")),
           model);
  for (const auto& module : model.named_modules("", /*include_self=*/false))
    describe(module.key(), *module.value());
  return layers;
}

int64_t count_macs(Classifier& model, at::IntArrayRef sample) {
  int64_t macs = 0;
  for (const LayerProfile& layer : profile_layers(model, sample)) macs += layer.macs;
  return macs;
}

}  // namespace trainer
