#include "pretrained/transformers_card.h"

#include <spdlog/spdlog.h>

#include "core/error.h"
#include "core/text.h"
#include "trainer/models/registry.h"

namespace trainer {
namespace {

using nlohmann::json;

json card_of(const std::string& architecture, const json& arguments) {
  return {{"architecture", architecture}, {"model_args", arguments}};
}

template <class Value>
void require(const json& config, const char* name, const Value& only) {
  if (const Value found = config.value(name, only); found != only)
    throw InputError("its {} is {}, and trainer has this model only with {}", name,
                     json(found).dump(), json(only).dump());
}

std::string type_of(const json& config) {
  const std::string type = config.at("model_type");
  return type.substr(0, type.find("_vision_model"));
}

const json& vision_part(const json& config) {
  return config.at(json::json_pointer(config.contains("vision_config") ? "/vision_config" : ""));
}

json resnet_card(const json& config) {
  require<std::string>(config, "hidden_act", "relu");
  require(config, "embedding_size", 64);
  require(config, "downsample_in_first_stage", false);
  require(config, "downsample_in_bottleneck", false);
  const bool basic = config.value("layer_type", "bottleneck") == "basic";
  const std::vector depths = config.value("depths", std::vector{3, 4, 6, 3});
  std::vector planes = config.value("hidden_sizes", std::vector{256, 512, 1024, 2048});
  for (int& width : planes) width /= basic ? 1 : 4;
  json arguments = json::object();
  if (planes != std::vector{64, 128, 256, 512}) arguments["channels"] = planes;
  const std::map<std::vector<int>, int> by_depths =
      basic
          ? decltype(by_depths){{{2, 2, 2, 2}, 18}, {{3, 4, 6, 3}, 34}}
          : decltype(by_depths){
                {{2, 2, 2, 2}, 26}, {{3, 4, 6, 3}, 50}, {{3, 4, 23, 3}, 101}, {{3, 8, 36, 3}, 152}};
  if (by_depths.contains(depths))
    return card_of(fmt::format("resnet{}", by_depths.at(depths)), arguments);
  arguments["layers"] = depths;
  return card_of(basic ? "resnet18" : "resnet50", arguments);
}

json convnext_card(const json& config) {
  require<std::string>(config, "hidden_act", "gelu");
  require(config, "patch_size", 4);
  const std::vector depths = config.value("depths", std::vector{3, 3, 9, 3});
  const std::vector widths = config.value("hidden_sizes", std::vector{96, 192, 384, 768});
  json arguments{{"head_norm_eps", config.value("layer_norm_eps", 1e-12)}};
  for (const auto& [name, blocks, width] :
       {std::tuple{"tiny", 9, 96}, {"base", 27, 128}, {"large", 27, 192}}) {
    if (depths == std::vector{3, 3, blocks, 3} &&
        widths == std::vector{width, 2 * width, 4 * width, 8 * width})
      return card_of(fmt::format("{}_{}", type_of(config), name), arguments);
  }
  arguments.update({{"depths", depths}, {"dims", widths}});
  return card_of(type_of(config) + "_tiny", arguments);
}

struct TransformerKind {
  /// The format of timm's names, with placeholders for the size and the patch.
  const char* names;
  int patch = 16;
  double eps = 1e-12;
  const char* activation = "gelu";
  /// The norm epsilon of timm's architecture.
  double timm_eps = 1e-6;
};

const std::map<std::string, TransformerKind> kTransformerKinds{
    {"vit", {"vit_{}_patch{}_224"}},
    {"deit", {"deit_{}_distilled_patch{}_224"}},
    {"dinov2", {"vit_{}_patch{}_dinov2", 14, 1e-6}},
    {"dinov2_with_registers", {"vit_{}_patch{}_reg4_dinov2", 16, 1e-6}},
    {"clip", {"vit_{}_patch{}_clip_224", 32, 1e-5, "quick_gelu", 1e-5}},
    {"siglip", {"vit_{}_patch{}_siglip_224", 16, 1e-6, "gelu_pytorch_tanh"}},
    {"videomae", {"videomae_{}_patch{}_224"}}};

std::string timm_activation(const std::string& name) {
  if (matches_any(name, {"gelu_pytorch_tanh", "gelu_new", "gelu_fast"})) return "gelu_tanh";
  if (name == "gelu" || name == "quick_gelu") return name;
  throw InputError("its hidden_act is {}, and trainer has only GELU's forms", to_valid_utf8(name));
}

// The blocks: a size that has a name, else a name and the size in arguments.
json encoder_card(const std::string& type, const json& config) {
  const TransformerKind& kind = kTransformerKinds.at(type);
  require(config, "qkv_bias", true);
  const bool is_dino = type.starts_with("dinov2");
  const auto name = [&](const char* size, int patch) {
    return fmt::format(fmt::runtime(kind.names), size, patch);
  };
  const std::array shape{config.value("hidden_size", 768), config.value("num_hidden_layers", 12),
                         config.value("num_attention_heads", 12)};
  const int patch = config.value("patch_size", kind.patch);
  const double width = std::max(shape[0], 1);
  double hidden = is_dino ? std::floor(width * config.value("mlp_ratio", 4.0))
                          : config.value("intermediate_size", 3072.0);
  const bool gated = is_dino && config.value("use_swiglu_ffn", false);
  if (gated) hidden = 16 * std::ceil(std::floor(hidden * 2 / 3) / 8);

  json card = card_of(name(gated ? "giant" : "base", is_dino ? 14 : 16), {{"embed_dim", shape[0]},
                                                                          {"depth", shape[1]},
                                                                          {"num_heads", shape[2]},
                                                                          {"patch_size", patch}});
  for (const auto& [size, known] : {std::pair{"tiny", std::array{192, 12, 3}},
                                    {"small", {384, 12, 6}},
                                    {"base", {768, 12, 12}},
                                    {"large", {1024, 24, 16}},
                                    {"huge", {1280, 32, 16}}}) {
    if (!gated && shape == known &&
        std::ranges::count(all_models(), name(size, patch), &ModelEntry::name) > 0)
      card = card_of(name(size, patch), json::object());
  }
  json& arguments = card["model_args"];
  // The half keeps the product with the width from rounding down.
  if (gated || hidden != 4 * width) arguments["mlp_ratio"] = (hidden + 0.5) / width;
  if (const double eps = config.value("layer_norm_eps", kind.eps); eps != kind.timm_eps)
    arguments["norm_eps"] = eps;
  const std::string activation = timm_activation(config.value("hidden_act", kind.activation));
  if (!gated && activation != "gelu") arguments["act_layer"] = activation;
  return card;
}

json transformer_card(const json& whole) {
  const std::string type = type_of(whole);
  const json& config = vision_part(whole);
  json card = encoder_card(type, config);
  json& arguments = card["model_args"];
  if (type == "videomae") {
    const bool averages = config.value("use_mean_pooling", true);
    arguments.update({{"global_pool", averages ? "avg" : "token"},
                      {"tubelet_size", config.value("tubelet_size", 2)},
                      {"table_frames", config.value("num_frames", 16)},
                      {"table_size", config.value("image_size", 224)}});
    if (averages) arguments["head_norm_eps"] = 1e-5;
    return card;
  }
  if (type != "dinov2_with_registers") {
    arguments["pos_antialias"] = false;
  } else if (const int registers = config.value("num_register_tokens", 4); registers != 4) {
    arguments["reg_tokens"] = registers;
  }
  if (type == "siglip" && (classifies(whole) || !config.value("vision_use_head", true)))
    arguments.update({{"global_pool", "avg"}, {"fc_norm", false}});
  if (type == "clip" && classifies(whole))
    arguments.update({{"global_pool", "avg"}, {"final_norm", false}});
  if (type.starts_with("dinov2") && classifies(whole)) arguments["global_pool"] = "tokenavg";
  return card;
}

// [height, width], or [side] for the shorter side.
std::vector<int> sides_of(const json& processor, const char* name, int fallback, bool square) {
  if (processor.contains(name) && processor[name].is_object()) {
    const json& size = processor[name];
    if (size.contains("height")) return {size["height"].get<int>(), size.at("width").get<int>()};
    fallback = size.at("shortest_edge");
    return {fallback};
  }
  const bool is_given = processor.contains(name);
  if (is_given && processor[name].is_array()) return processor[name];
  return std::vector(square ? 2 : 1, is_given ? processor[name].get<int>() : fallback);
}

// The greatest share that gives `resized` back, as the division is rounded down.
double share_of(int crop, int resized) {
  const double share = static_cast<double>(crop) / resized;
  return crop / share < resized ? std::nextafter(share, 0) : share;
}

json geometry_of(const std::string& kind, const json& processor) {
  const bool squashes = matches_any(kind, {"vit*", "deit*", "siglip*"});
  const bool is_convnext = kind.starts_with("convnext");
  const int usual = kind.starts_with("deit") ? 256 : (is_convnext ? 384 : 224);
  const std::vector resized = sides_of(processor, "size", usual, squashes);
  const bool crops = processor.value("do_center_crop", !matches_any(kind, {"vit*", "siglip*"}));
  const std::vector size =
      crops && !is_convnext ? sides_of(processor, "crop_size", 224, /*square=*/true) : resized;
  if (resized.empty() || size.empty() || resized[0] < 1 || size[0] < 1)
    throw InputError("its preprocessing has no size");
  json card{{"input_size", {size.front(), size.back()}},
            {"crop_pct", share_of(size[0], resized[0])},
            {"crop_mode", resized.size() == 1 ? "center_floor" : "squash"}};
  if (is_convnext && size[0] < 384) card["crop_pct"] = processor.value("crop_pct", 0.875);
  if (is_convnext && size[0] >= 384) card["crop_mode"] = "squash";
  return card;
}

}  // namespace

bool classifies(const json& config) {
  const auto names = config.find("architectures");
  return names != config.end() && std::ranges::any_of(*names, [](const json& name) {
           return name.is_string() && matches(name.get<std::string>(), "*Classification*");
         });
}

json timm_architecture(const json& config) {
  const std::string type = type_of(config);
  if (type == "resnet") return resnet_card(config);
  if (type == "convnext" || type == "convnextv2") return convnext_card(config);
  if (kTransformerKinds.contains(type)) return transformer_card(config);
  throw InputError(
      "it is of the architecture '{}'. Of Transformers' models, trainer opens ViT, DeiT, ResNet, "
      "ConvNeXt, DINOv2, CLIP, SigLIP and VideoMAE",
      to_valid_utf8(type.substr(0, 100)));
}

json timm_preprocessing(const json& config, const json& processor) {
  const std::string type = type_of(config);
  const std::string usual =
      type == "resnet" ? "convnext" : (type.starts_with("dinov2") ? "bit" : type);
  const std::string kind = to_lower(
      processor.value("image_processor_type", processor.value("feature_extractor_type", usual)));
  json card = geometry_of(kind, processor);
  card["input_size"].insert(card["input_size"].begin(),
                            vision_part(config).value("num_channels", 3));

  constexpr int kBilinear = 2;  // Pillow's numbers
  constexpr int kBicubic = 3;
  const int filter =
      processor.value("resample", matches_any(kind, {"vit*", "videomae*"}) ? kBilinear : kBicubic);
  card["interpolation"] = filter == kBilinear ? "bilinear" : "bicubic";
  if ((filter != kBilinear && filter != kBicubic) || !processor.value("do_resize", true))
    spdlog::warn(
        "unlike the weights' own preprocessing, trainer resizes every picture, bilinearly or "
        "bicubically");

  const bool is_openai = matches_any(kind, {"clip*", "bit*"});
  const bool normalizes = processor.value("do_normalize", true);
  const double white =
      255 *
      (processor.value("do_rescale", true) ? processor.value("rescale_factor", 1.0 / 255) : 1);
  const auto numbers = [&](const char* name, const std::vector<double>& openai, double neutral) {
    const bool is_single = processor.contains(name) && processor[name].is_number();
    std::vector values = is_single ? std::vector{processor[name].get<double>()}
                                   : processor.value(name, is_openai ? openai : std::vector{0.5});
    if (!normalizes) values = {neutral};
    for (double& value : values) value /= white;
    return values;
  };
  card["mean"] = numbers("image_mean", {0.48145466, 0.4578275, 0.40821073}, 0);
  card["std"] = numbers("image_std", {0.26862954, 0.26130258, 0.27577711}, 1);
  return card;
}

}  // namespace trainer
