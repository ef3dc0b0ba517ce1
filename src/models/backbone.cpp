#include "models/backbone.h"

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace trainer {

Backbone::Backbone(Classifier& model) : model_(model) {
  for (const std::string& head : model.heads()) {
    const Linear* last = nullptr;
    for (const auto& module : model.named_modules("", /*include_self=*/false)) {
      if (matches(module.key(), head)) last = dynamic_cast<const Linear*>(module.value().get());
    }
    if (last == nullptr || !last->bias().defined())
      throw InputError("features need a built-in model that ends in a linear layer, and {} is none",
                       head);
    heads_.push_back(last);
  }
}

std::optional<Backbone> Backbone::if_any(Classifier& model, at::IntArrayRef sample) {
  try {
    Backbone backbone(model);
    std::vector<int64_t> no_images = sample.vec();
    no_images.insert(no_images.begin(), 0);
    const at::NoGradGuard no_grad;
    backbone.run(at::empty(no_images, model.parameters().front().options()));
    return backbone;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

HeadOutputs Backbone::run(const at::Tensor& images) const {
  if (model_.is_training()) model_.eval();
  const auto [pre_logits, logits] = model_.run_head(model_.forward_features(images));
  if (!pre_logits.defined() || pre_logits.dim() != 2 || pre_logits.size(1) != width())
    throw InputError("features need a model whose head takes one vector for each sample");
  return {pre_logits.to(at::kFloat), logits};
}

LinearHead Backbone::head() const {
  return {heads_[0]->weight().detach().cpu().clone(), heads_[0]->bias().detach().cpu().clone()};
}

void Backbone::set_head(const LinearHead& head) const {
  for (const Linear* layer : heads_) {
    layer->weight().detach().copy_(head.weight);
    layer->bias().detach().copy_(head.bias);
  }
}

uint32_t Backbone::checksum() const {
  StateDict state = model_.state_dict();
  std::erase_if(state, [&](const auto& entry) {
    return std::ranges::any_of(heads_, [&](const Linear* head) {
      return entry.second.is_same(head->weight()) || entry.second.is_same(head->bias());
    });
  });
  return checksum_of(state);
}

}  // namespace trainer
