#include "models/split_model.h"

#include <ATen/CPUGeneratorImpl.h>

#include "device/memory.h"

namespace trainer {

std::optional<SplitModel> SplitModel::before(const std::vector<at::Tensor>& later,
                                             Classifier& model, at::IntArrayRef sample) {
  const auto has_later = [&](const std::vector<at::Tensor>& parameters) {
    return std::ranges::find_first_of(parameters, later, &at::Tensor::is_same) != parameters.end();
  };
  SplitModel parts(model);
  while (parts.cut_ < parts.layers_.size() && !has_later(parts.layers_[parts.cut_]->parameters()))
    ++parts.cut_;
  // Tokens and positions belong to no layer, and may be used by any.
  if (parts.cut_ == 0 || has_later(model.parameters(/*recurse=*/false))) return std::nullopt;

  const at::NoGradGuard no_grad;
  const at::Tensor image =
      at::randn(sample, at::detail::createCPUGenerator(0)).unsqueeze(0).to(later.at(0).device());
  const bool was_training = model.is_training();
  model.eval();
  bool agrees = false;
  try {
    const at::Tensor whole = model.forward(image);
    const at::Tensor off = parts.finish(forward_fused(parts.trunk(), image)) - whole;
    agrees = (off.norm() <= 1e-2 * whole.norm()).item<bool>();
  } catch (const std::exception& error) {
    // Otherwise its layers do not fit together without its own forward().
    if (is_out_of_memory(error)) throw;
  }
  model.train(was_training);
  return agrees ? std::optional(parts) : std::nullopt;
}

SplitModel SplitModel::for_twin(Classifier& twin) const {
  SplitModel parts(twin);
  parts.cut_ = cut_;
  return parts;
}

at::Tensor SplitModel::finish(const at::Tensor& trunk_output) const {
  return model_->forward_head(
      model_->finish_features(forward_fused(Layers(layers_).subspan(cut_), trunk_output)));
}

}  // namespace trainer
