// ViT, DeiT, DeiT III, DINOv2, DINOv3 and the image towers of CLIP and SigLIP, as in timm.

#include <fmt/format.h>
#include "models/families.h"
#include "models/vit_frame.h"

namespace trainer::vit {
namespace {

using enum GlobalPool;

constexpr Encoder kTiny{192, 12, 3};
constexpr Encoder kSmall{384, 12, 6};
constexpr Encoder kBase{768, 12, 12};
constexpr Encoder kLarge{1024, 24, 16};
constexpr Encoder kHuge{1280, 32, 16};

Encoder patched(Encoder net, int64_t patch) {
  net.patch = patch;
  return net;
}

auto adder(Registry& registry,
           std::vector<GlobalPool> pools = {kToken, kAvg, kMax, kAvgMax, kTokenAvg, kTokenAvgMax}) {
  return registrar<Network, Architecture>(registry, Network::abilities(std::move(pools)));
}

void add_googles(Registry& registry) {
  const auto add = adder(registry);
  const auto google = [](const char* tag, int size) {
    return ModelDefaults{tag, size, size == 224 ? 0.9 : 1}.centered();
  };
  const char* augreg = "augreg_in21k_ft_in1k";
  for (const int size : {224, 384}) {
    const auto name = [&](const char* start) { return fmt::format("{}_{}", start, size); };
    add(name("vit_tiny_patch16"), {kTiny}, google(augreg, size));
    add(name("vit_small_patch16"), {kSmall}, google(augreg, size));
    add(name("vit_small_patch32"), {patched(kSmall, 32)}, google(augreg, size));
    add(name("vit_base_patch16"), {kBase},
        google(size == 224 ? "augreg2_in21k_ft_in1k" : augreg, size));
    add(name("vit_base_patch32"), {patched(kBase, 32)}, google(augreg, size));
    add(name("vit_large_patch16"), {kLarge}, google(augreg, size));
    add(name("vit_large_patch32"), {patched(kLarge, 32)},
        google(size == 224 ? "orig_in21k" : "orig_in21k_ft_in1k", size));
  }
  add("vit_small_patch8_224", {patched(kSmall, 8)}, {"dino", 224, 0.9});
  add("vit_base_patch8_224", {patched(kBase, 8)}, google("augreg2_in21k_ft_in1k", 224));
  add("vit_huge_patch14_224", {patched(kHuge, 14)}, google("orig_in21k", 224));
}

void add_deits(Registry& registry) {
  const auto facebook = [](int size) {
    return ModelDefaults{"fb_in1k", size, size == 224 ? 0.9 : 1};
  };
  const auto add_first = [&](const char* name, const Encoder& net, int size) {
    adder(registry)(fmt::format("deit_{}_patch16_{}", name, size), {net}, facebook(size));
    adder(registry, {kToken})(fmt::format("deit_{}_distilled_patch16_{}", name, size),
                              {.encoder = net, .distilled = true}, facebook(size));
  };
  const auto add_third = [&](const char* name, Encoder net, int size) {
    net.layer_scale = 1e-6;
    adder(registry)(fmt::format("deit3_{}_patch{}_{}", name, net.patch, size),
                    {.encoder = net, .positions = Positions::kPatches}, facebook(size));
  };
  add_first("tiny", kTiny, 224);
  add_first("small", kSmall, 224);
  for (const int size : {224, 384}) {
    add_first("base", kBase, size);
    add_third("small", kSmall, size);
    add_third("base", kBase, size);
    add_third("large", kLarge, size);
  }
  add_third("huge", patched(kHuge, 14), 224);
}

void add_dinos(Registry& registry) {
  const Encoder giant{1536, 40, 24, 14, 5.33334, MlpKind::kPackedSwiGlu};
  for (auto [name, net] :
       {std::pair{"small", kSmall}, {"base", kBase}, {"large", kLarge}, {"giant", giant}}) {
    net.patch = 14;
    net.layer_scale = 1e-5;
    const ModelDefaults defaults{"lvd142m", 518, 1};
    adder(registry)(fmt::format("vit_{}_patch14_dinov2", name), {net}, defaults);
    adder(registry)(fmt::format("vit_{}_patch14_reg4_dinov2", name),
                    {.encoder = net, .registers = 4, .positions = Positions::kPatches}, defaults);
  }

  // timm builds these from another class, with other arguments.
  const auto add_third = registrar<Network, Architecture>(
      registry, {.pools = {kAvg, kToken, kMax, kAvgMax, kTokenAvg, kTokenAvgMax},
                 .arguments = {"embed_dim", "depth", "num_heads", "patch_size"}});
  for (auto [name, net] : {std::pair{"small", kSmall},
                           {"small_plus", kSmall},
                           {"base", kBase},
                           {"large", kLarge},
                           {"huge_plus", Encoder{1280, 32, 20}}}) {
    net.eps = net.layer_scale = 1e-5;
    if (std::string_view(name).ends_with("plus")) net.mlp = MlpKind::kSplitSwiGlu;
    for (const bool bias : {false, true}) {
      add_third(fmt::format("vit_{}_patch16_dinov3{}", name, bias ? "_qkvb" : ""),
                {.encoder = net,
                 .registers = 4,
                 .positions = Positions::kRotary,
                 .attention = {.bias_on_keys = false, .bias = bias},
                 .norm_after_pool = false},
                {"lvd1689m", 256, 1});
    }
  }
}

void add_clips(Registry& registry) {
  const auto add = [&](const std::string& name, Encoder net, int64_t patch,
                       const ModelDefaults& defaults) {
    net.patch = patch;
    net.eps = 1e-5;
    if (name.find("quickgelu") != std::string::npos) net.mlp = MlpKind::kQuickGelu;
    adder(registry)(name, {.encoder = net, .pre_norm = true}, defaults);
  };
  const auto clip = [](const char* tag, int size, double crop_pct,
                       CropMode mode = CropMode::kCenter) {
    return ModelDefaults{tag,
                         size,
                         crop_pct,
                         Interpolation::kBicubic,
                         mode,
                         {0.48145466, 0.4578275, 0.40821073},
                         {0.26862954, 0.26130258, 0.27577711}};
  };
  const char* laion = "laion2b_ft_in12k_in1k";
  constexpr CropMode kSquash = CropMode::kSquash;
  add("vit_base_patch32_clip_224", kBase, 32, clip(laion, 224, 0.9));
  add("vit_base_patch32_clip_256", kBase, 32, clip("datacompxl", 256, 1));
  add("vit_base_patch32_clip_384", kBase, 32, clip(laion, 384, 1));
  add("vit_base_patch32_clip_448", kBase, 32, clip(laion, 448, 1));
  add("vit_base_patch16_clip_224", kBase, 16, clip(laion, 224, 0.95));
  add("vit_base_patch16_clip_384", kBase, 16, clip(laion, 384, 1, kSquash));
  add("vit_large_patch14_clip_224", kLarge, 14, clip(laion, 224, 1).centered());
  add("vit_large_patch14_clip_336", kLarge, 14, clip(laion, 336, 1, kSquash).centered());
  add("vit_huge_patch14_clip_224", kHuge, 14, clip(laion, 224, 1));
  add("vit_huge_patch14_clip_336", kHuge, 14, clip(laion, 336, 1, kSquash));
  add("vit_base_patch32_clip_quickgelu_224", kBase, 32, clip("laion400m_e32", 224, 0.9));
  add("vit_base_patch16_clip_quickgelu_224", kBase, 16, clip("metaclip_2pt5b", 224, 1));
  add("vit_large_patch14_clip_quickgelu_224", kLarge, 14, clip("dfn2b", 224, 1));
  add("vit_large_patch14_clip_quickgelu_336", kLarge, 14, clip("openai", 336, 1));
  add("vit_huge_patch14_clip_quickgelu_224", kHuge, 14, clip("dfn5b", 224, 1));
}

void add_siglips(Registry& registry) {
  // All were trained with the tanh form of GELU, but timm has it only for the later names.
  const auto add = [&](const char* name, Encoder net, MlpKind mlp, std::initializer_list<int> sizes,
                       const char* tag = "v2_webli") {
    net.mlp = mlp;
    for (const int size : sizes) {
      adder(registry, {kMap, kAvg, kMax, kAvgMax})(
          fmt::format("vit_{}_patch{}_siglip_{}", name, net.patch, size),
          {.encoder = net, .class_token = false}, ModelDefaults{tag, size, 0.9}.centered());
    }
  };
  const Encoder so400m{1152, 27, 16, 14, 3.7362};
  add("base", kBase, MlpKind::kGelu, {224, 256, 384, 512});
  add("base", patched(kBase, 32), MlpKind::kTanhGelu, {256});
  add("large", kLarge, MlpKind::kGelu, {256, 384});
  add("large", kLarge, MlpKind::kTanhGelu, {512});
  add("so400m", so400m, MlpKind::kGelu, {224, 378});
  add("so400m", so400m, MlpKind::kGelu, {384}, "webli");
  add("so400m", patched(so400m, 16), MlpKind::kTanhGelu, {256, 384, 512});
}

}  // namespace
}  // namespace trainer::vit

void trainer::add_vits(Registry& registry) {
  using namespace vit;
  for (const auto add : {add_googles, add_deits, add_dinos, add_clips, add_siglips}) add(registry);
}
