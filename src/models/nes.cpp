// The compressed EfficientNets of Zhou et al., "Neural Epitome Search for Architecture-Agnostic
// Network Compression".

#include "core/error.h"
#include "models/families.h"
#include "models/mobile_plan.h"
#include "trainer/models/layers/cost.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/squeeze_excite.h"

namespace trainer {
namespace {

constexpr int64_t kStem = 32;
constexpr int64_t kFeatures = 1280;
constexpr int64_t kFactorRank = 320;
constexpr int64_t kHeadGroups = 4;

// A 1x1 convolution whose weight is a smaller one, tiled. The tiles are never built: repeated
// inputs are summed beforehand, and repeated outputs are copied afterwards.
class TiledConv : public Conv2d {
 public:
  TiledConv(int64_t stored_inputs, int64_t stored_outputs, int64_t outputs)
      : Conv2d(stored_inputs, stored_outputs), outputs_(outputs) {}

  at::Tensor forward(const at::Tensor& input) override {
    const int64_t stored = weight().size(1);
    at::Tensor x = Conv2d::forward(
        input.size(1) == stored ? input : input.slice(1, 0, stored) + input.slice(1, stored));
    if (x.size(1) == outputs_) return x;
    std::vector<at::Tensor> tiles;
    for (int64_t done = 0; done < outputs_; done += x.size(1))
      tiles.push_back(x.slice(1, 0, outputs_ - done));
    return at::cat(tiles, 1);
  }

 private:
  int64_t outputs_;
};

void append_projection(Sequential& layers, const char* name, int64_t inputs, int64_t outputs,
                       const NesOptions& nes) {
  layers.append_as<TiledConv>(name, nes.sampling ? inputs / 2 : inputs, outputs, outputs);
}

bool keeps_shape(const mobile::Block& plan, int64_t inputs) {
  return plan.stride == 1 && inputs == plan.outputs;
}

class NesBlock : public Residual {
 public:
  NesBlock(const mobile::Block& plan, int64_t inputs, const NesOptions& nes, double drop_path)
      : Residual(keeps_shape(plan, inputs) ? drop_path : 0),
        has_shortcut_(keeps_shape(plan, inputs)) {
    if (has_shortcut_ && nes.shortcut_coefficients)
      coefficients_ = register_parameter("coeff_shortcut", at::empty({2}));
    const auto hidden = inputs * static_cast<int64_t>(plan.expansion);
    if (hidden > inputs) {
      const double stored = std::ceil(static_cast<double>(hidden) / (2 / nes.up_sampling_ratio));
      append_as<TiledConv>("_expand_conv", inputs,
                           nes.sampling ? static_cast<int64_t>(stored) : hidden, hidden);
      append_as<BatchNorm>("_bn0", hidden, Activation::kSilu);
    }
    append_as<Conv2d>("_depthwise_conv", hidden, hidden,
                      ConvOptions{.kernel = plan.kernel,
                                  .stride = plan.stride,
                                  .groups = hidden,
                                  .padding = Padding::kSame});
    append_as<BatchNorm>("_bn1", hidden, Activation::kSilu);
    if (nes.squeeze_excite) append_gate(hidden, inputs / 4, nes.grouped_gate);
    append_projection(*this, "_project_conv", hidden, plan.outputs, nes);
    append_as<BatchNorm>("_bn2", plan.outputs);
  }

  at::Tensor forward(const at::Tensor& input) override {
    if (!has_shortcut_) return branch(input);
    if (!coefficients_.defined()) return Residual::forward(input);
    return branch(input) * coefficients_[0] + input * coefficients_[1];
  }

  void reset_parameters() override {
    if (coefficients_.defined()) coefficients_.fill_(1);
  }

 private:
  // The two convolutions are children of the block itself.
  void append_gate(int64_t channels, int64_t squeezed, bool grouped) {
    const ConvOptions options{.groups = grouped ? squeezed : 1, .bias = true};
    const auto reduce = add<Conv2d>("_se_reduce", channels, squeezed, options);
    const auto expand = add<Conv2d>("_se_expand", squeezed, channels, options);
    append_as<Lambda>("gate", [=](const at::Tensor& x) {
      return gate_channels(x,
                           expand->forward(at::silu(reduce->forward(spatial_mean(x)))).sigmoid());
    });
  }

  bool has_shortcut_;
  at::Tensor coefficients_;
};

Conventions conventions_of(const NesOptions& nes) {
  return {.heads = {nes.head == FcCompress::kFactorized ? "_fc_r2" : "_fc"},
          .with_last_block = {"_conv_head", "_bn1"},
          .obsolete = {"*.coeff*", "*.conv1_stride_lr_?", "*.bn[12]", "*._bn1_7x7",
                       "_blocks.[01]._bn0"},
          .renamed = {{"_depthwise_conv_7x7", "_depthwise_conv"}}};
}

class NesNet : public Classifier {
 public:
  NesNet(double depth, const ModelOptions& options) : Classifier(conventions_of(options.nes)) {
    append_as<Conv2d>("_conv_stem", options.channels, kStem,
                      ConvOptions{.kernel = 3, .stride = 2, .padding = Padding::kSame});
    append_as<BatchNorm>("_bn0", kStem, Activation::kSilu);
    const mobile::Stages stages = mobile::scale(mobile::efficientnet_b0(), 1, depth);
    DropPathRates rates(options.drop_path, mobile::count_blocks(stages) + 1);
    auto& blocks = append_as<Stage>("_blocks");
    int64_t channels = kStem;
    for (const std::vector<mobile::Block>& stage : stages) {
      for (const mobile::Block& plan : stage)
        blocks.append<NesBlock>(plan, std::exchange(channels, plan.outputs), options.nes,
                                rates.next());
    }
    append_projection(*this, "_conv_head", channels, kFeatures, options.nes);
    append_as<BatchNorm>("_bn1", kFeatures, Activation::kSilu);
    begin_head();
    append_compressed_head(append_pool(*this, kFeatures, options.pool), options);
    override_batch_norms({.momentum = 0.01, .eps = 1e-3});
  }

 private:
  void append_compressed_head(int64_t channels, ModelOptions options) {
    const int64_t classes = options.num_classes;
    switch (options.nes.head) {
      case FcCompress::kFull: append_head(*this, "_fc", channels, options); break;
      case FcCompress::kFactorized:
        options.num_classes = kFactorRank;
        append_head(*this, "_fc_r1", channels, options);
        append_as<Activate>("act", Activation::kSilu);
        append_as<Linear>("_fc_r2", kFactorRank, classes);
        break;
      case FcCompress::kGrouped:
        if (classes % kHeadGroups != 0) {
          throw InputError(
              "group_fc needs a multiple of {} classes, not {}; raise model.num_classes",
              kHeadGroups, classes);
        }
        append_as<Dropout>("drop", options.drop);
        append_as<Conv2d>("_fc", channels, classes,
                          ConvOptions{.groups = kHeadGroups, .bias = true});
        append_as<Lambda>("flatten", flatten_pixel);
        break;
    }
  }
};

}  // namespace

void add_nes_nets(Registry& registry) {
  const auto add = registrar<NesNet, double>(registry, {.nes_options = true});
  add("efficientnet_b0_dq", 1.0, {.interpolation = Interpolation::kBilinear});
  add("efficientnet_b1_dq", 1.1, {.interpolation = Interpolation::kBilinear});
}

}  // namespace trainer
