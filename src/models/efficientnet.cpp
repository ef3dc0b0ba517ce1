// EfficientNet, MobileNetV2 and MobileNetV3 as in timm.

#include "models/families.h"
#include "models/mobile_plan.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/squeeze_excite.h"

namespace trainer {
namespace {

using mobile::round_channels;

struct MobileShape {
  mobile::Stages stages;
  int64_t stem;
  int64_t features;
  Activation activation;
  /// MobileNetV3 ends its blocks with a convolution to this width, and pools before its features.
  int64_t v3_width = 0;
  /// TensorFlow's padding and epsilon.
  bool tf = false;

  bool v3() const { return v3_width > 0; }
  Padding padding() const { return tf ? Padding::kSame : Padding::kHalf; }
};

void append_gate(Sequential& block, const MobileShape& net, int64_t inputs, int64_t hidden) {
  block.append_as<SqueezeExcite>(
      "se", hidden, net.v3() ? round_channels(static_cast<double>(hidden) / 4) : inputs / 4,
      SqueezeExciteOptions{"conv_reduce", "conv_expand",
                           net.v3() ? Activation::kRelu : net.activation,
                           net.v3() ? Activation::kHardSigmoid : Activation::kSigmoid});
}

void append_block(Stage& stage, const MobileShape& net, const mobile::Block& plan, int64_t inputs,
                  double drop_path) {
  Sequential& block = plan.stride == 1 && inputs == plan.outputs ? stage.append<Residual>(drop_path)
                                                                 : stage.append<Sequential>();
  const Activation activation =
      plan.activation == Activation::kNone ? net.activation : plan.activation;
  const bool expands = plan.expansion > 1;
  const int64_t hidden = round_channels(static_cast<double>(inputs) * plan.expansion);
  if (expands) {
    block.append_as<Conv2d>("conv_pw", inputs, hidden);
    block.append_as<BatchNorm>("bn1", hidden, activation);
  }
  block.append_as<Conv2d>("conv_dw", hidden, hidden,
                          ConvOptions{.kernel = plan.kernel,
                                      .stride = plan.stride,
                                      .groups = hidden,
                                      .padding = net.padding()});
  block.append_as<BatchNorm>(expands ? "bn2" : "bn1", hidden, activation);
  if (plan.squeeze_excite) append_gate(block, net, inputs, hidden);
  block.append_as<Conv2d>(expands ? "conv_pwl" : "conv_pw", hidden, plan.outputs);
  block.append_as<BatchNorm>(expands ? "bn3" : "bn2", plan.outputs);
}

class MobileNet : public Classifier {
 public:
  MobileNet(const MobileShape& net, const ModelOptions& options)
      : Classifier(net.v3() ? Conventions{}
                            : Conventions{.with_last_block = {"conv_head", "bn2"}}) {
    append_as<Conv2d>("conv_stem", options.channels, net.stem,
                      ConvOptions{.kernel = 3, .stride = 2, .padding = net.padding()});
    append_as<BatchNorm>("bn1", net.stem, net.activation);
    auto& stages = append_as<Sequential>("blocks");
    // The rates stop one step short of drop_path.
    DropPathRates rates(options.drop_path, mobile::count_blocks(net.stages) + (net.v3() ? 2 : 1));
    int64_t channels = net.stem;
    for (const std::vector<mobile::Block>& plans : net.stages) {
      auto& stage = stages.append<Stage>();
      for (const mobile::Block& plan : plans)
        append_block(stage, net, plan, std::exchange(channels, plan.outputs), rates.next());
    }
    if (net.v3()) {
      auto& last = stages.append<Stage>().append<Sequential>();
      last.append_as<Conv2d>("conv", channels, net.v3_width);
      last.append_as<BatchNorm>("bn1", net.v3_width, net.activation);
      channels = append_pool(*this, net.v3_width, options.pool);
      append_as<Conv2d>("conv_head", channels, net.features, ConvOptions{.bias = true});
      append_as<Activate>("act2", net.activation);
      channels = net.features;
    } else {
      append_as<Conv2d>("conv_head", channels, net.features);
      append_as<BatchNorm>("bn2", net.features, net.activation);
      channels = append_pool(*this, net.features, options.pool);
    }
    append_head(*this, "classifier", channels, options);
    if (net.tf) override_batch_norms({.eps = 1e-3});
  }

  void reset_parameters() override {
    for_each<Conv2d>([](const Conv2d& conv) {
      conv.reset_normal(std::sqrt(2 * static_cast<double>(conv.groups()) / conv.fan_out()));
    });
    for_each<Linear>([](const Linear& head) {
      const double bound = 1 / std::sqrt(head.fan_out());
      head.weight().uniform_(-bound, bound);
      head.bias().zero_();
    });
  }
};

MobileShape efficientnet(int size) {
  constexpr std::array kWidths{1.0, 1.0, 1.1, 1.2, 1.4, 1.6, 1.8, 2.0};
  constexpr std::array kDepths{1.0, 1.1, 1.2, 1.4, 1.8, 2.2, 2.6, 3.1};
  const double width = kWidths.at(size);
  return {mobile::scale(mobile::efficientnet_b0(), width, kDepths.at(size)),
          round_channels(32 * width), round_channels(1280 * width), Activation::kSilu};
}

// The deeper variants keep the stem and the head as they are.
MobileShape v2(double width, double depth = 1) {
  const mobile::Stages stages{{{3, 1, 1, 16}},    {{3, 2, 6, 24, 2}}, {{3, 2, 6, 32, 3}},
                              {{3, 2, 6, 64, 4}}, {{3, 1, 6, 96, 3}}, {{3, 2, 6, 160, 3}},
                              {{3, 1, 6, 320}}};
  const double ends = depth > 1 ? 1 : width;
  return {mobile::scale(stages, width, depth, /*fixed_ends=*/true), round_channels(32 * ends),
          round_channels(1280 * std::max(ends, 1.0)), Activation::kRelu6};
}

constexpr Activation kRelu = Activation::kRelu;

MobileShape v3_large(double width) {
  const mobile::Stages stages{{{3, 1, 1, 16, 1, false, kRelu}},
                              {{3, 2, 4, 24, 1, false, kRelu}, {3, 1, 3, 24, 1, false, kRelu}},
                              {{5, 2, 3, 40, 3, true, kRelu}},
                              {{3, 2, 6, 80}, {3, 1, 2.5, 80}, {3, 1, 2.3, 80, 2}},
                              {{3, 1, 6, 112, 2, true}},
                              {{5, 2, 6, 160, 3, true}}};
  return {mobile::scale(stages, width, 1), 16, 1280, Activation::kHardSwish,
          round_channels(960 * width)};
}

MobileShape v3_small(double width) {
  const mobile::Stages stages{{{3, 2, 1, 16, 1, true, kRelu}},
                              {{3, 2, 4.5, 24, 1, false, kRelu}, {3, 1, 3.67, 24, 1, false, kRelu}},
                              {{5, 2, 4, 40, 1, true}, {5, 1, 6, 40, 2, true}},
                              {{5, 1, 3, 48, 2, true}},
                              {{5, 2, 6, 96, 3, true}}};
  return {mobile::scale(stages, width, 1), 16, 1024, Activation::kHardSwish,
          round_channels(576 * width)};
}

MobileShape tf(MobileShape net) {
  net.tf = true;
  return net;
}

}  // namespace

void add_efficientnets(Registry& registry) {
  const auto add = registrar<MobileNet, MobileShape>(registry);
  add("efficientnet_b0", efficientnet(0), {"ra_in1k"});
  add("efficientnet_b1", efficientnet(1),
      ModelDefaults{"ra4_e3600_r240_in1k", 240, 0.9}.centered());
  add("efficientnet_b2", efficientnet(2), {"ra_in1k", 256});
  add("efficientnet_b3", efficientnet(3), {"ra2_in1k", 288});
  add("efficientnet_b4", efficientnet(4), {"ra2_in1k", 320});
  add("efficientnet_b5", efficientnet(5),
      {"sw_in12k_ft_in1k", 448, 1, Interpolation::kBicubic, CropMode::kSquash});
  add("efficientnet_b6", efficientnet(6), {"", 528, 0.942});
  add("efficientnet_b7", efficientnet(7), {"", 600, 0.949});
  constexpr std::array kSides{224, 240, 260, 300, 380, 456, 528, 600};
  constexpr std::array kCrops{0.875, 0.882, 0.89, 0.904, 0.922, 0.934, 0.942, 0.949};
  for (int size = 0; size < 8; ++size)
    add("tf_efficientnet_b" + std::to_string(size), tf(efficientnet(size)),
        {"ns_jft_in1k", kSides.at(size), kCrops.at(size)});

  add("mobilenetv2_035", v2(0.35));
  add("mobilenetv2_050", v2(0.5), {"lamb_in1k"});
  add("mobilenetv2_075", v2(0.75));
  add("mobilenetv2_100", v2(1), {"ra_in1k"});
  add("mobilenetv2_140", v2(1.4), {"ra_in1k"});
  add("mobilenetv2_110d", v2(1.1, 1.2), {"ra_in1k"});
  add("mobilenetv2_120d", v2(1.2, 1.4), {"ra_in1k"});

  add("mobilenetv3_large_075", v3_large(0.75), {.interpolation = Interpolation::kBilinear});
  add("mobilenetv3_large_100", v3_large(1), {"ra_in1k"});
  add("mobilenetv3_small_050", v3_small(0.5), {"lamb_in1k"});
  add("mobilenetv3_small_075", v3_small(0.75), {"lamb_in1k"});
  add("mobilenetv3_small_100", v3_small(1), {"lamb_in1k"});
  const ModelDefaults ported =
      ModelDefaults{.tag = "in1k", .interpolation = Interpolation::kBilinear}.centered();
  add("tf_mobilenetv3_large_075", tf(v3_large(0.75)), ported);
  add("tf_mobilenetv3_large_100", tf(v3_large(1)), ported);
  add("tf_mobilenetv3_small_075", tf(v3_small(0.75)), ported);
  add("tf_mobilenetv3_small_100", tf(v3_small(1)), ported);
}

}  // namespace trainer
