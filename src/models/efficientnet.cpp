// EfficientNet, EfficientNetV2 and MobileNet V2 to V4 as in timm.

#include "models/families.h"
#include "models/mobile_frame.h"

namespace trainer {
namespace {

using MobileShape = mobile::Architecture;
using mobile::round_channels;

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

mobile::Block of_kind(mobile::Kind kind, mobile::Block block) {
  block.kind = kind;
  return block;
}

// Each stage's outputs and blocks; the seventh is optional.
MobileShape efficientnet_v2(int64_t stem, const std::vector<std::pair<int64_t, int>>& sizes,
                            double width = 1, double depth = 1) {
  using enum mobile::Kind;
  mobile::Stages stages;
  for (const auto& [outputs, repeats] : sizes) {
    const size_t i = stages.size();
    stages.push_back({of_kind(
        i == 0 ? kConvWithShortcut : (i < 3 ? kFused : kInverted),
        {3, i == 0 || i == 4 || i == 6 ? 1 : 2, i < 4 ? 4.0 : 6.0, outputs, repeats, i >= 3})});
  }
  return {mobile::scale(stages, width, depth, /*fixed_ends=*/false, /*least_share=*/0),
          round_channels(static_cast<double>(stem) * width, 0), round_channels(1280 * width, 0),
          Activation::kSilu};
}

// The kernels before and after the expansion, the expansion, and the repeats.
using Universal = std::array<int, 4>;

std::vector<mobile::Block> v4_stage(int64_t outputs, std::initializer_list<Universal> blocks) {
  std::vector<mobile::Block> stage;
  for (const auto& [first, kernel, expansion, repeats] : blocks) {
    stage.push_back(
        of_kind(mobile::Kind::kUniversal,
                {kernel, stage.empty() ? 2 : 1, static_cast<double>(expansion), outputs, repeats}));
    stage.back().first_kernel = first;
  }
  return stage;
}

mobile::Block plain_conv(int64_t kernel, int64_t outputs) {
  return of_kind(mobile::Kind::kConv, {kernel, kernel > 1 ? 2 : 1, 1, outputs});
}

MobileShape v4(int64_t stem, mobile::Stages stages, double width = 1) {
  stages.push_back({plain_conv(1, 960)});
  return {.stages = mobile::scale(stages, width, 1),
          .stem = stem,
          .features = 1280,
          .activation = kRelu,
          .v4 = true};
}

MobileShape v4_small(double width) {
  return v4(32,
            {{plain_conv(3, 32), plain_conv(1, 32)},
             {plain_conv(3, 96), plain_conv(1, 64)},
             v4_stage(96, {{5, 5, 3, 1}, {0, 3, 2, 4}, {3, 0, 4, 1}}),
             v4_stage(128, {{3, 3, 6, 1}, {5, 5, 4, 1}, {0, 5, 4, 1}, {0, 5, 3, 1}, {0, 3, 4, 2}})},
            width);
}

MobileShape v4_medium() {
  return v4(32, {{of_kind(mobile::Kind::kFused, {3, 2, 4, 48})},
                 v4_stage(80, {{3, 5, 4, 1}, {3, 3, 2, 1}}),
                 v4_stage(160, {{3, 5, 6, 1},
                                {3, 3, 4, 2},
                                {3, 5, 4, 1},
                                {3, 3, 4, 1},
                                {3, 0, 4, 1},
                                {0, 0, 2, 1},
                                {3, 0, 4, 1}}),
                 v4_stage(256, {{5, 5, 6, 1},
                                {5, 5, 4, 1},
                                {3, 5, 4, 2},
                                {0, 0, 4, 1},
                                {3, 0, 4, 1},
                                {3, 5, 2, 1},
                                {5, 5, 4, 1},
                                {0, 0, 4, 2},
                                {5, 0, 2, 1}})});
}

MobileShape v4_large() {
  return v4(24,
            {{of_kind(mobile::Kind::kFused, {3, 2, 4, 48})},
             v4_stage(96, {{3, 5, 4, 1}, {3, 3, 4, 1}}),
             v4_stage(192, {{3, 5, 4, 1}, {3, 3, 4, 3}, {3, 5, 4, 1}, {5, 3, 4, 5}, {3, 0, 4, 1}}),
             v4_stage(512, {{5, 5, 4, 4},
                            {5, 0, 4, 1},
                            {5, 3, 4, 1},
                            {5, 0, 4, 2},
                            {5, 3, 4, 1},
                            {5, 5, 4, 1},
                            {5, 0, 4, 3}})});
}

MobileShape tf(MobileShape net) {
  net.tf = true;
  return net;
}

}  // namespace

void add_efficientnets(Registry& registry) {
  const auto add = registrar<mobile::Network, MobileShape>(registry);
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

  const auto v2_base = [](double width, double depth) {
    return tf(efficientnet_v2(32, {{16, 1}, {32, 2}, {48, 2}, {96, 3}, {112, 5}, {192, 8}}, width,
                              depth));
  };
  const MobileShape v2_s =
      efficientnet_v2(24, {{24, 2}, {48, 4}, {64, 4}, {128, 6}, {160, 9}, {256, 15}});
  const MobileShape v2_m =
      efficientnet_v2(24, {{24, 3}, {48, 5}, {80, 5}, {160, 7}, {176, 14}, {304, 18}, {512, 5}});
  const MobileShape v2_l =
      efficientnet_v2(32, {{32, 4}, {64, 7}, {96, 7}, {192, 10}, {224, 19}, {384, 25}, {640, 7}});
  const auto from_in21k = [](int size, double crop_pct, CropMode mode = CropMode::kSquash) {
    return ModelDefaults{"in21k_ft_in1k", size, crop_pct, Interpolation::kBicubic, mode}.centered();
  };
  add("efficientnetv2_s", v2_s, {"", 288, 1});
  add("efficientnetv2_m", v2_m, {"", 320, 1});
  add("efficientnetv2_l", v2_l, {"", 384, 1});
  add("tf_efficientnetv2_b0", v2_base(1, 1), {"in1k", 192});
  add("tf_efficientnetv2_b1", v2_base(1, 1.1), {"in1k", 192, 0.882});
  add("tf_efficientnetv2_b2", v2_base(1.1, 1.2), {"in1k", 208, 0.89});
  add("tf_efficientnetv2_b3", v2_base(1.2, 1.4), from_in21k(240, 0.9));
  add("tf_efficientnetv2_s", tf(v2_s), from_in21k(300, 1, CropMode::kCenter));
  add("tf_efficientnetv2_m", tf(v2_m), from_in21k(384, 1));
  add("tf_efficientnetv2_l", tf(v2_l), from_in21k(384, 1));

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

  add("mobilenetv4_conv_small_050", v4_small(0.5), ModelDefaults{"e3000_r224_in1k"}.centered());
  add("mobilenetv4_conv_small", v4_small(1), {"e2400_r224_in1k"});
  add("mobilenetv4_conv_medium", v4_medium(), {"e500_r256_in1k", 256, 0.95});
  add("mobilenetv4_conv_large", v4_large(), {"e600_r384_in1k", 384, 0.95});
}

}  // namespace trainer
