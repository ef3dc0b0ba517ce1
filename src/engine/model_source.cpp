#include "trainer/engine/model_source.h"

#include "trainer/config/keys.h"
#include "trainer/core/text.h"
#include "trainer/engine/options.h"
#include "trainer/hub/hub.h"
#include "trainer/models/registry.h"

namespace trainer {
namespace {

constexpr size_t kMaxTextBytes = 16 << 20;
constexpr std::string_view kHubPrefix = "hf-hub:";

std::vector<std::string> weight_file_names() { return {"model.safetensors", "pytorch_model.bin"}; }

bool is_set(const Config& config, const char* key) { return config.origins.contains(key); }

std::string hub_id(const Config& config) {
  const std::string& name = config.model.name;
  if (name.starts_with(kHubPrefix)) return name.substr(kHubPrefix.size());
  if (config.model.torchscript.empty())
    find_model(architecture(config));  // a typo needs no network
  if (name != architecture(config)) return "timm/" + name;
  const std::string& tag = find_model(name).defaults.tag;
  if (tag.empty())
    throw InputError("{} has no weights on the hub; set model.pretrained_path to a file", name);
  return fmt::format("timm/{}.{}", name, tag);
}

fs::path card_beside(const fs::path& weights) {
  const fs::path card = weights.parent_path() / "config.json";
  return std::ranges::count(weight_file_names(), weights.filename().string()) > 0 &&
                 fs::exists(card)
             ? card
             : fs::path();
}

nlohmann::json parse_card(const fs::path& file) {
  return nlohmann::json::parse(read_file(file, kMaxTextBytes), nullptr, /*allow_exceptions=*/false);
}

// timm's config.json, which describes the weights beside it. Empty if there is none.
fs::path find_card(Config& config) {
  Config::Model& model = config.model;
  const bool named_by_hub = model.name.starts_with(kHubPrefix);
  if (named_by_hub && !is_set(config, "model.pretrained")) model.pretrained = true;
  const bool downloads = model.pretrained && model.pretrained_path.empty();
  if (downloads || named_by_hub) {
    return blaming(config, "model.name", [&] {
      const HubModel hub(hub_id(config));
      if (downloads && model.initial_checkpoint.empty())
        model.pretrained_path = hub.fetch(weight_file_names());
      return hub.fetch({"config.json"});
    });
  }
  if (model.pretrained_path.empty()) return {};
  const fs::path weights = weights_in(model.pretrained_path);
  if (!fs::exists(weights)) config.refuse("model.pretrained_path", "{} does not exist", weights);
  return card_beside(weights);
}

// The card's values go through the config's own keys, and so are checked as the user's are.
Config::Augmentation read_card(const fs::path& file, Config& config) {
  const nlohmann::json card = parse_card(file);
  if (!card.is_object() || !card.contains("architecture") || !card["architecture"].is_string()) {
    throw InputError("{} is not the config.json of a timm model: it names no architecture", file);
  }
  if (config.model.name.starts_with(kHubPrefix) || !is_set(config, "model.name"))
    config.model.name = card["architecture"];
  const nlohmann::json::json_pointer pool("/model_args/global_pool");
  if (card.contains(pool) && card[pool].is_string() && !is_set(config, "model.gp"))
    blaming(config, "model.gp",
            [&] { find_key("model.gp")->set(config, card[pool].get<std::string>(), {}); });
  const nlohmann::json& input = card.contains("pretrained_cfg") ? card["pretrained_cfg"] : card;
  const auto is_flat = [](const nlohmann::json& value) {
    return std::ranges::all_of(value, &nlohmann::json::is_primitive);
  };
  std::string yaml = "augmentation:\n";
  for (const char* key : {"input_size", "crop_pct", "crop_mode", "interpolation", "mean", "std"}) {
    if (input.contains(key) && is_flat(input[key]))
      yaml += fmt::format("  {}: {}\n", key, input[key].dump());
  }
  try {
    Config::Augmentation theirs = parse_config(yaml, file.parent_path()).augmentation;
    if (theirs.input_size.size() == 3 && !is_set(config, "model.in_chans"))
      config.model.in_chans = static_cast<int>(theirs.input_size[0]);
    return theirs;
  } catch (const InputError& error) {
    throw InputError("{} has unusable preprocessing ({})", file, error.what());
  }
}

Config::Augmentation as_config(const ModelDefaults& defaults) {
  Config::Augmentation input;
  input.img_size = defaults.size;
  input.crop_pct = defaults.crop_pct;
  input.crop_mode = defaults.crop_mode;
  input.interpolation = defaults.interpolation == Interpolation::kBilinear
                            ? EvalInterpolation::kBilinear
                            : EvalInterpolation::kBicubic;
  input.mean = defaults.mean;
  input.std = defaults.std;
  return input;
}

void fill_unset(Config::Augmentation& input, const Config::Augmentation& defaults) {
  if (input.img_size <= 0 && input.input_size.empty()) {
    input.img_size = defaults.img_size;
    if (const auto& size = defaults.input_size; !size.empty())
      input.input_size.assign(size.end() - 2, size.end());
  }
  if (input.crop_pct <= 0) input.crop_pct = defaults.crop_pct;
  if (input.crop_mode == CropMode::kUnset) input.crop_mode = defaults.crop_mode;
  if (input.interpolation == EvalInterpolation::kUnset)
    input.interpolation = defaults.interpolation;
  if (input.mean.empty()) input.mean = defaults.mean;
  if (input.std.empty()) input.std = defaults.std;
}

void refuse_foreign_keys(const Config& config, const Abilities& can) {
  const auto refuse_unless = [&](bool able, std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (!able && !config.has_default(key))
        config.refuse(key, "{} has no such option", config.model.name);
    }
  };
  refuse_unless(can.drop_block, {"model.drop_block"});
  refuse_unless(can.zen_options,
                {"model.use_se", "model.no_BN", "model.no_reslink", "model.plainnet_struct"});
  refuse_unless(can.nes_options,
                {"model.enable_se", "model.group_se", "model.sampling", "model.up_sampling_ratio",
                 "model.shortcut_coeff", "model.fc_compress"});
  refuse_unless(
      config.model.torchscript.empty(),
      {"model.drop", "model.drop_path", "model.grad_checkpointing", "model.weight_init", "BN.bn_tf",
       "BN.bn_momentum", "BN.bn_eps", "BN.sync_bn", "BN.split_bn", "solver.use_swa",
       "solver.layer_decay", "video.tubelet_size", "video.attn_drop_rate"});
  if (config.model.gp != GlobalPool::kUnset &&
      std::ranges::count(can.pools, config.model.gp) == 0) {
    config.refuse("model.gp", "{} has no pool '{}'", config.model.name, name_of(config.model.gp));
  }
}

void imply_name(Config& config) {
  Config::Model& model = config.model;
  if (model.name.starts_with("hf_hub:")) model.name[2] = '-';
  if (!model.plainnet_struct_txt.empty()) {
    model.plainnet_struct = blaming(config, "model.plainnet_struct_txt", [&] {
      return read_file(model.plainnet_struct_txt, kMaxTextBytes);
    });
    model.plainnet_struct = to_valid_utf8(trim(model.plainnet_struct));
    model.plainnet_struct_txt.clear();
  }
  if (config.is_video() && model.name.starts_with("vit_")) model.name.replace(0, 3, "videomae");
  if (is_set(config, "model.name") || !config.has_default("model.name")) return;
  if (config.is_video()) model.name = "videomae_base_patch16_224";
  if (!model.plainnet_struct.empty()) model.name = "zennet";
  if (!model.torchscript.empty()) model.name = "torchscript";
}

// A scripted model need not be in the registry; if it is, it takes the preprocessing from there.
ModelEntry entry_of(const Config& config) {
  const std::string name = architecture(config);
  if (config.model.torchscript.empty())
    return blaming(config, "model.name", [&] { return find_model(name); });
  const auto known = std::ranges::find(all_models(), name, &ModelEntry::name);
  return {name, known == all_models().end() ? ModelDefaults{} : known->defaults, {.pools = {}}, {}};
}

}  // namespace

void resolve_model(Config& config) {
  imply_name(config);
  if (const fs::path card = find_card(config); !card.empty())
    fill_unset(config.augmentation, read_card(card, config));
  const ModelEntry entry = entry_of(config);
  const bool takes_video = entry.defaults.frames > 0;
  if (config.model.torchscript.empty() && takes_video != config.is_video()) {
    config.refuse("model.name", "{} is a model of {}", entry.name,
                  takes_video ? "videos; add a video section"
                              : "images; `trainer models videomae` lists those of videos");
  }
  if (config.model.head_init_scale < 0) config.model.head_init_scale = takes_video ? 0.001 : 1;
  refuse_foreign_keys(config, entry.abilities);
  if (config.model.gp == GlobalPool::kUnset && !entry.abilities.pools.empty())
    config.model.gp = entry.abilities.pools[0];
  fill_unset(config.augmentation, as_config(entry.defaults));
}

std::string architecture(const Config& config) {
  return config.model.name.substr(0, config.model.name.find('.'));
}

fs::path initial_weights_file(const Config& config) {
  const Config::Model& model = config.model;
  return weights_in(model.initial_checkpoint.empty() ? model.pretrained_path
                                                     : model.initial_checkpoint);
}

fs::path weights_in(const fs::path& path) {
  if (std::error_code error; !fs::is_directory(path, error)) return path;
  for (const std::string& name : weight_file_names()) {
    if (fs::exists(path / name)) return path / name;
  }
  throw InputError("the folder {} has no {}", path, fmt::join(weight_file_names(), " or "));
}

std::vector<std::string> labels_beside(const fs::path& weights) {
  const fs::path file = card_beside(weights);
  const nlohmann::json card = file.empty() ? nlohmann::json() : parse_card(file);
  if (!card.contains("label_names")) return {};
  const nlohmann::json& names = card["label_names"];
  if (!names.is_array() || !std::ranges::all_of(names, &nlohmann::json::is_string)) return {};
  return names;
}

}  // namespace trainer
