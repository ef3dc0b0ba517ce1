#include "models/mobile_frame.h"

#include "models/families.h"
#include "models/layers/fusion.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/squeeze_excite.h"

namespace trainer::mobile {
namespace {

struct BlockBuilder {
  void append_gate() const {
    block.append_as<SqueezeExcite>(
        "se", hidden, net.v3() ? round_channels(static_cast<double>(hidden) / 4) : inputs / 4,
        SqueezeExciteOptions{"conv_reduce", "conv_expand",
                             net.v3() ? Activation::kRelu : net.activation,
                             net.v3() ? Activation::kHardSigmoid : Activation::kSigmoid});
  }

  ConvOptions filter(int64_t groups) const {
    return {
        .kernel = plan.kernel, .stride = plan.stride, .groups = groups, .padding = net.padding()};
  }

  void inverted() const {
    const bool expands = plan.expansion > 1;
    if (expands) {
      block.append_as<Conv2d>("conv_pw", inputs, hidden);
      block.append_as<BatchNorm>("bn1", hidden, activation);
    }
    block.append_as<Conv2d>("conv_dw", hidden, hidden, filter(hidden));
    block.append_as<BatchNorm>(expands ? "bn2" : "bn1", hidden, activation);
    if (plan.squeeze_excite) append_gate();
    block.append_as<Conv2d>(expands ? "conv_pwl" : "conv_pw", hidden, plan.outputs);
    block.append_as<BatchNorm>(expands ? "bn3" : "bn2", plan.outputs);
  }

  void fused() const {
    block.append_as<Conv2d>("conv_exp", inputs, hidden, filter(1));
    block.append_as<BatchNorm>("bn1", hidden, activation);
    block.append_as<Conv2d>("conv_pwl", hidden, plan.outputs);
    block.append_as<BatchNorm>("bn2", plan.outputs);
  }

  void universal() const {
    if (plan.first_kernel > 0) {
      append_conv_norm(block, "dw_start", inputs, inputs,
                       {.kernel = plan.first_kernel, .groups = inputs}, Activation::kNone);
    }
    append_conv_norm(block, "pw_exp", inputs, hidden, {}, activation);
    if (plan.kernel > 0)
      append_conv_norm(block, "dw_mid", hidden, hidden, filter(hidden), activation);
    append_conv_norm(block, "pw_proj", hidden, plan.outputs, {}, Activation::kNone);
  }

  void build() const {
    if (plan.kind == Kind::kInverted) return inverted();
    if (plan.kind == Kind::kFused) return fused();
    if (plan.kind == Kind::kUniversal) return universal();
    block.append_as<Conv2d>("conv", inputs, plan.outputs, filter(1));
    block.append_as<BatchNorm>("bn1", plan.outputs, activation);
  }

  Sequential& block;
  const Architecture& net;
  const Block& plan;
  int64_t inputs;
  int64_t hidden = round_channels(static_cast<double>(inputs) * plan.expansion);
  Activation activation = plan.activation == Activation::kNone ? net.activation : plan.activation;
};

void append_block(Stage& stage, const Architecture& net, const Block& plan, int64_t inputs,
                  double drop_path) {
  const bool adds = plan.stride == 1 && inputs == plan.outputs && plan.kind != Kind::kConv;
  BlockBuilder{adds ? stage.append<Residual>(drop_path) : stage.append<Sequential>(), net, plan,
               inputs}
      .build();
}

}  // namespace

Network::Network(const Architecture& net, const ModelOptions& options)
    : Classifier(net.v3() || net.v4 ? Conventions{}
                                    : Conventions{.with_last_block = {"conv_head", "bn2"}}) {
  append_as<Conv2d>("conv_stem", options.channels, net.stem,
                    ConvOptions{.kernel = 3, .stride = 2, .padding = net.padding()});
  append_as<BatchNorm>("bn1", net.stem, net.activation);
  auto& stages = append_as<Sequential>("blocks");
  // The rates stop one step short of drop_path.
  DropPathRates rates(options.drop_path, count_blocks(net.stages) + (net.v3() ? 2 : 1));
  int64_t channels = net.stem;
  for (const std::vector<Block>& plans : net.stages) {
    auto& stage = stages.append<Stage>();
    for (const Block& plan : plans)
      append_block(stage, net, plan, std::exchange(channels, plan.outputs), rates.next());
  }
  if (net.v3()) {
    append_block(
        stages.append<Stage>(), net,
        {.kernel = 1, .stride = 1, .expansion = 1, .outputs = net.v3_width, .kind = Kind::kConv},
        std::exchange(channels, net.v3_width), 0);
  }
  const bool pools_early = net.v3() || net.v4;
  const auto begin_pooled_head = [&](int64_t width) {
    begin_head();
    return append_pool(*this, width, options.pool);
  };
  if (pools_early) channels = begin_pooled_head(channels);
  append_as<Conv2d>("conv_head", channels, net.features, ConvOptions{.bias = net.v3()});
  if (net.v3()) {
    append_as<Activate>("act2", net.activation);
  } else {
    auto& norm = append_as<BatchNorm>(net.v4 ? "norm_head" : "bn2", net.features, net.activation);
    if (!pools_early) last_norm_ = &norm;
  }
  channels = pools_early ? net.features : begin_pooled_head(net.features);
  append_head(*this, "classifier", channels, options);
  if (net.tf) override_batch_norms({.eps = 1e-3});
}

StageOutputs Network::forward_stages(const at::Tensor& images) {
  if (last_norm_ == nullptr) return Classifier::forward_stages(images);
  std::vector<BlockOutput> blocks;
  const Layers before_norm = Layers(layers()).first(layers().size() - head_layers().size() - 1);
  const at::Tensor map =
      last_norm_->forward_with(LayerRow(before_norm, {}, &blocks).run(images), Activation::kNone);
  return {activate(map.clone(), last_norm_->activation()), stage_ends(blocks), map};
}

void Network::reset_parameters() {
  for_each<Conv2d>([](const Conv2d& conv) {
    conv.reset_normal(std::sqrt(2 * static_cast<double>(conv.groups()) / conv.fan_out()));
  });
  for_each<Linear>([](const Linear& head) {
    const double bound = 1 / std::sqrt(head.fan_out());
    head.weight().uniform_(-bound, bound);
    head.bias().zero_();
  });
}

}  // namespace trainer::mobile
