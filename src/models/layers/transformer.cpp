#include "trainer/models/layers/transformer.h"

#include "models/layers/fusion.h"
#include "ops/attention.h"
#include "ops/layer_norm.h"
#include "trainer/models/layers/cost.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/functions.h"

namespace trainer {

LayerScale::LayerScale(int64_t channels, double initial)
    : initial_(initial), gamma_(register_parameter("gamma", at::empty({channels}))) {}

Fusable LayerScale::fusable() {
  const auto fold = [this](const at::Tensor& weight, const at::Tensor& bias) {
    return std::pair{weight * gamma_.unsqueeze(1), bias.defined() ? bias * gamma_ : bias};
  };
  return {.fold = fold, .folds_into = 2};
}

Mlp::Mlp(int64_t channels, int64_t hidden) {
  append_as<Linear>("fc1", channels, hidden);
  append_as<Activate>("act", Activation::kGelu);
  append_as<Linear>("fc2", hidden, channels);
}

Attention::Attention(int64_t channels, int64_t heads, const AttentionOptions& options)
    : heads_(heads),
      dropout_(options.dropout),
      rotate_(options.rotate),
      qkv_(add<Linear>("qkv", channels, 3 * channels, options.bias && options.bias_on_keys)),
      proj_(add<Linear>("proj", channels, channels)) {
  if (!options.bias || options.bias_on_keys) return;
  query_bias_ = register_parameter("q_bias", at::empty({channels}));
  value_bias_ = register_parameter("v_bias", at::empty({channels}));
}

void Attention::reset_parameters() {
  if (!query_bias_.defined()) return;
  query_bias_.zero_();
  value_bias_.zero_();
}

Fusable Attention::fusable() {
  return {.run = [this](const at::Tensor& input, LayerRow& row) {
    return row.run_layer(*proj_, mix(input, std::nullopt));
  }};
}

at::Tensor Attention::attend(const at::Tensor& input, const std::optional<at::Tensor>& bias) {
  return forward_fused({{proj_}}, mix(input, bias));
}

at::Tensor Attention::mix(const at::Tensor& input, const std::optional<at::Tensor>& bias) {
  const int64_t tokens = input.size(-2);
  const int64_t channels = input.size(-1);
  at::Tensor projected = forward_fused({{qkv_}}, input);
  if (query_bias_.defined()) {
    projected =
        projected +
        at::cat({query_bias_, at::zeros_like(query_bias_), value_bias_}).to(projected.dtype());
  }
  const at::Tensor qkv = projected.flatten(0, -3).unflatten(2, {3, heads_, channels / heads_});
  const at::Tensor mixed = self_attention(rotate_ ? rotate_(qkv) : qkv, bias.value_or(at::Tensor()),
                                          is_training() ? dropout_ : 0)
                               .reshape(input.sizes());
  const int64_t macs = 2 * tokens * c10::multiply_integers(input.sizes().slice(1));
  return CostLedger::report(*this, macs, mixed);
}

TransformerBlock::TransformerBlock(const BlockOptions& options,
                                   std::shared_ptr<Attention> attention, double drop_path)
    : drop_path_(drop_path) {
  const std::array<std::pair<const char*, std::shared_ptr<Layer>>, 2> mixers{
      {{"attn", std::move(attention)},
       {"mlp", options.make_mlp ? options.make_mlp(options.channels, options.hidden)
                                : make_layer<Mlp>(options.channels, options.hidden)}}};
  for (size_t i = 0; i < mixers.size(); ++i) {
    const std::string number = std::to_string(i + 1);
    norms_[i] = add<LayerNorm>("norm" + number, options.channels, options.norm_eps);
    branches_[i].push_back(register_module(mixers[i].first, mixers[i].second));
    if (options.layer_scale <= 0) continue;
    const auto scale = make_layer<LayerScale>(options.channels, options.layer_scale);
    branches_[i].push_back(scale);
    if (options.owns_scales) {
      register_parameter("gamma_" + number, scale->gamma());
    } else {
      register_module("ls" + number, scale);
    }
  }
}

// With owns_scales the LayerScales are not child modules, so the block resets them itself.
void TransformerBlock::reset_parameters() {
  for (const auto& branch : branches_) {
    if (branch.size() > 1) branch.back()->reset_parameters();
  }
}

at::Tensor TransformerBlock::forward(const at::Tensor& input) {
  return advance({input}, nullptr).total();
}

Fusable TransformerBlock::fusable() {
  return {.advance = [this](PendingSum x, at::Tensor* attention_input) {
    return advance(std::move(x), attention_input);
  }};
}

PendingSum TransformerBlock::advance(PendingSum x, at::Tensor* attention_input) {
  const bool drops = drop_path_ > 0 && is_training();
  for (size_t i = 0; i < branches_.size(); ++i) {
    const LayerNorm& norm = *norms_[i];
    const auto [normalized, shortcut] = begin_normed_branch(x, norm.weight, norm.bias, norm.eps_);
    CostLedger::report(norm, 0, normalized);
    if (i == 0 && attention_input != nullptr) *attention_input = normalized;
    if (shortcut.is_cpu() && !drops) {  // there, the branch's last product does the adding
      x = {forward_fused(branches_[i], normalized, shortcut)};
    } else {
      const bool has_scale = branches_[i].size() > 1;
      const at::Tensor gamma =
          has_scale ? static_cast<const LayerScale&>(*branches_[i][1]).gamma() : at::Tensor();
      const at::Tensor branch = forward_fused(std::span(branches_[i]).first(1), normalized);
      // The factors take the dtype of the branch after its LayerScale, which is the shortcut's.
      const at::Tensor scales =
          drops ? drop_path_scales(has_scale ? shortcut : branch, drop_path_) : at::Tensor();
      x = {shortcut, branch, scales, gamma};
    }
  }
  return x;
}

at::Tensor resize_grid(const at::Tensor& embeddings, at::IntArrayRef from, at::IntArrayRef to) {
  const at::Tensor grid = channels_first(embeddings.to(at::kFloat).unflatten(1, from));
  return channels_last(at::_upsample_bicubic2d_aa(grid, to, /*align_corners=*/false)).flatten(1, 2);
}

}  // namespace trainer
