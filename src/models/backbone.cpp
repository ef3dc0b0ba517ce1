#include "models/backbone.h"

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "models/probe_blend.h"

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
  width_ = heads_[0]->weight().size(1);
}

Backbone Backbone::plain() const {
  Backbone narrow = *this;
  narrow.width_ = model_.plain_width(width_);
  return narrow;
}

std::optional<Backbone> Backbone::if_any(Classifier& model, at::IntArrayRef sample,
                                         int last_blocks) {
  try {
    Backbone backbone = Backbone(model).plain();
    std::vector<int64_t> no_images = sample.vec();
    no_images.insert(no_images.begin(), 0);
    const at::NoGradGuard no_grad;
    const at::TensorOptions options = model.parameters().front().options();
    backbone.run(at::empty(no_images, options));
    if (last_blocks == 0 && !model.blend) return backbone;
    const std::map<std::string, int> distances = model.distances_from_head();
    std::vector<at::Tensor> later;
    for (const auto& parameter : model.named_parameters()) {
      if (distances.at(parameter.key()) <= last_blocks) later.push_back(parameter.value());
    }
    backbone.split_ = model.blend ? model.blend->tuned() : SplitModel::before(later, model, sample);
    backbone.has_class_token_ = distances.contains("cls_token");
    if (backbone.split_)
      backbone.width_ =
          backbone.pooled(forward_fused(backbone.split_->trunk(), at::empty(no_images, options)))
              .size(1);
    return backbone;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

at::Tensor Backbone::pooled(const at::Tensor& trunk_output) const {
  if (has_class_token_) return trunk_output.select(1, 0).to(at::kFloat);
  const at::Tensor values = trunk_output.to(at::kFloat);
  return values.dim() == 3 ? values.mean(1) : values.unsqueeze(-1).flatten(2).mean(2);
}

HeadOutputs Backbone::run(const at::Tensor& images) const {
  if (model_.is_training()) model_.eval();
  if (split_) {
    const at::Tensor trunk_output = forward_fused(split_->trunk(), images);
    return {pooled(trunk_output),
            model_.blend ? model_.blend->finish(trunk_output) : split_->finish(trunk_output)};
  }
  const auto [pre_logits, logits] = model_.run_head(model_.forward_features(images));
  if (!pre_logits.defined() || pre_logits.dim() != 2 ||
      pre_logits.size(1) != heads_[0]->weight().size(1))
    throw InputError("features need a model whose head takes one vector for each sample");
  return {pre_logits.slice(1, 0, width_).to(at::kFloat), logits};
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
