#include "models/probe_blend.h"

#include "core/error.h"
#include "core/log.h"

namespace trainer {
namespace {

constexpr const char* kShareName = "probe.share";

}  // namespace

StateDict ProbeBlend::set_aside(const Classifier& model) {
  StateDict tensors = model.state_dict();
  const std::set<std::string> frozen = model.frozen();
  std::erase_if(tensors, [&](const auto& entry) { return frozen.contains(entry.first); });
  for (auto& [name, tensor] : tensors) name.insert(0, kPrefix);
  return copy_to_host(tensors);
}

StateDict ProbeBlend::take_from(StateDict& weights) {
  // Without the share, the prefix is another program's.
  if (std::ranges::count(weights, kShareName, &StateDict::value_type::first) == 0) return {};
  const auto own = std::ranges::stable_partition(
      weights, [](const auto& entry) { return !entry.first.starts_with(kPrefix); });
  StateDict tensors(own.begin(), own.end());
  weights.erase(own.begin(), own.end());
  return tensors;
}

std::shared_ptr<ProbeBlend> ProbeBlend::of(Classifier& model, const StateDict& tensors,
                                           const ModelSpec& spec, const Placement& placement) {
  if (tensors.empty()) return nullptr;
  const QuietLog quiet;  // the model has been described
  const std::shared_ptr<Classifier> probe = build_model(spec, placement);
  const std::map<std::string, at::Tensor> given(tensors.begin(), tensors.end());
  const StateDict shared = model.state_dict();
  StateDict own;
  std::vector<at::Tensor> tuned;
  for (size_t i = 0; const auto& [name, tensor] : probe->state_dict()) {
    const at::Tensor& same = shared[i++].second;
    if (const std::string stored = std::string(kPrefix) + name; given.contains(stored)) {
      own.emplace_back(stored, tensor);
      tuned.push_back(same);
    } else {
      tensor.set_data(same.detach());
    }
  }
  const at::Tensor share = at::zeros({}, at::kDouble);
  StateDict targets = own;
  if (given.contains(kShareName)) targets.emplace_back(kShareName, share);
  copy_state(tensors, targets, "the blended probe");
  std::optional<SplitModel> parts =
      tuned.empty() ? std::nullopt : SplitModel::before(tuned, model, spec.input.shape());
  if (!parts && given.contains(kShareName))
    throw InputError("its blended probe does not fit this model");
  if (!parts) return nullptr;
  auto blend = std::make_shared<ProbeBlend>(std::move(*parts), probe, std::move(own));
  blend->share = share.item<double>();
  return blend;
}

ProbeBlend::ProbeBlend(SplitModel tuned, std::shared_ptr<Classifier> probe, StateDict tensors)
    : tuned_(std::move(tuned)),
      probe_(std::move(probe)),
      probe_parts_(tuned_.for_twin(*probe_)),
      packed_(*probe_),
      tensors_(std::move(tensors)) {
  probe_->eval();
}

at::Tensor ProbeBlend::finish(const at::Tensor& trunk_output) const {
  at::Tensor logits = tuned_.finish(trunk_output);
  if (share == 0) return logits;
  return logits.to(at::kFloat) * (1 - share) +
         probe_parts_.finish(trunk_output).to(at::kFloat) * share;
}

StateDict ProbeBlend::stored() const {
  StateDict all = copy_to_host(tensors_);
  all.emplace_back(kShareName, at::scalar_tensor(share, at::kDouble));
  return all;
}

at::Tensor answer(Classifier& model, const at::Tensor& images) {
  if (!model.blend || model.blend->share == 0) return model.forward(images);
  return model.blend->finish(forward_fused(model.blend->tuned().trunk(), images));
}

}  // namespace trainer
