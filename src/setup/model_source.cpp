#include "setup/model_source.h"

#include "setup/translate.h"
#include "trainer/config/keys.h"
#include "trainer/core/text.h"
#include "trainer/hub/hub.h"

namespace trainer {
namespace {

constexpr size_t kMaxTextBytes = 16 << 20;
constexpr std::string_view kHubPrefix = "hf-hub:";

std::vector<std::string> weight_file_names() { return {"model.safetensors", "pytorch_model.bin"}; }

std::string hub_id(const ModelSpec& model) {
  const std::string& name = model.name;
  if (name.starts_with(kHubPrefix)) return name.substr(kHubPrefix.size());
  if (model.script.empty()) find_model(model.architecture());  // a typo needs no network
  if (name != model.architecture()) return "timm/" + name;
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
fs::path find_card(ModelSpec& model) {
  WeightsSpec& weights = model.weights;
  const bool named_by_hub = model.name.starts_with(kHubPrefix);
  weights.pretrained = weights.pretrained.value_or(named_by_hub);
  const bool downloads = *weights.pretrained && weights.pretrained_path.empty();
  if (downloads || named_by_hub) {
    return model.origins.blaming("model.name", [&] {
      const HubModel hub(hub_id(model));
      if (downloads && weights.initial_checkpoint.empty())
        weights.pretrained_path = hub.fetch(weight_file_names());
      return hub.fetch({"config.json"});
    });
  }
  if (weights.pretrained_path.empty()) return {};
  const fs::path file = weights_in(weights.pretrained_path);
  if (!fs::exists(file)) model.origins.refuse("model.pretrained_path", "{} does not exist", file);
  return card_beside(file);
}

void fill_unset(InputSpec& input, const InputSpec& defaults) {
  if (input.channels == 0) input.channels = defaults.channels;
  if (input.size.area() == 0) input.size = defaults.size;
  if (input.crop_pct == 0) input.crop_pct = defaults.crop_pct;
  if (input.crop_mode == CropMode::kUnset) input.crop_mode = defaults.crop_mode;
  if (input.interpolation == EvalInterpolation::kUnset)
    input.interpolation = defaults.interpolation;
  if (input.mean.empty()) input.mean = defaults.mean;
  if (input.std.empty()) input.std = defaults.std;
}

// The card's values are read as keys are, and so are checked as the user's would be.
void read_card(const fs::path& file, bool takes_name, ModelSpec& model) {
  const nlohmann::json card = parse_card(file);
  if (!card.is_object() || !card.contains("architecture") || !card["architecture"].is_string())
    throw InputError("{} is not the config.json of a timm model: it names no architecture", file);
  if (takes_name) model.name = card["architecture"];
  std::string yaml = "augmentation:\n";
  const nlohmann::json& input = card.contains("pretrained_cfg") ? card["pretrained_cfg"] : card;
  for (const Key& key : all_keys()) {
    if (!key.rule.has(Trait::kOnCard) || !input.contains(key.leaf()) ||
        !std::ranges::all_of(input[key.leaf()], &nlohmann::json::is_primitive))
      continue;
    nlohmann::json value = input[key.leaf()];
    if (key.leaf() == "input_size" && value.is_array() && value.size() == 4)
      value.erase(1);  // a clip's frames
    yaml += fmt::format("  {}: {}\n", key.leaf(), value.dump());
  }
  const nlohmann::json::json_pointer pool("/model_args/global_pool");
  const bool takes_pool =
      model.options.pool == GlobalPool::kUnset && card.contains(pool) && card[pool].is_string();
  if (takes_pool) yaml += fmt::format("model:\n  gp: {}\n", card[pool].dump());
  try {
    const Config values = parse_config(yaml, file.parent_path());
    fill_unset(model.input, input_spec(values));
    if (takes_pool) model.options.pool = values.model.gp;
  } catch (const InputError& error) {
    throw InputError("{} has unusable preprocessing ({})", file, error.what());
  }
}

InputSpec input_of(const ModelDefaults& defaults) {
  return {.channels = 3,
          .size = {defaults.size, defaults.size},
          .crop_pct = defaults.crop_pct,
          .crop_mode = defaults.crop_mode,
          .interpolation = defaults.interpolation == Interpolation::kBilinear
                               ? EvalInterpolation::kBilinear
                               : EvalInterpolation::kBicubic,
          .mean = defaults.mean,
          .std = defaults.std};
}

std::string implied_name(const ModelSpec& model) {
  if (!model.script.empty()) return "torchscript";
  if (!model.options.zen.structure.empty()) return "zennet";
  return model.input.frames > 0 ? "videomae_base_patch16_224" : Config{}.model.name;
}

}  // namespace

ModelSpec complete_model(ModelSpec asked) {
  ModelSpec model = std::move(asked);
  const bool is_video = model.input.frames > 0;
  if (model.name.starts_with("hf_hub:")) model.name[2] = '-';
  if (is_video && model.name.starts_with("vit_")) model.name.replace(0, 3, "videomae");
  const bool card_names_it = model.name.empty() || model.name.starts_with(kHubPrefix);
  if (model.name.empty()) model.name = implied_name(model);
  if (const fs::path card = find_card(model); !card.empty()) read_card(card, card_names_it, model);

  const ModelEntry entry = entry_of(model);
  const bool takes_video = entry.defaults.frames > 0;
  if (model.script.empty() && takes_video != is_video) {
    model.origins.refuse("model.name", "{} is a model of {}", entry.name,
                         takes_video ? "videos; add a video section"
                                     : "images; `trainer models videomae` lists those of videos");
  }
  const std::vector<GlobalPool>& pools = entry.abilities.pools;
  GlobalPool& pool = model.options.pool;
  if (pool != GlobalPool::kUnset && std::ranges::count(pools, pool) == 0)
    model.origins.refuse("model.gp", "{} has no pool '{}'", model.name, name_of(pool));
  if (pool == GlobalPool::kUnset && !pools.empty()) pool = pools[0];
  if (model.head_scale < 0) model.head_scale = takes_video ? 0.001 : 1;
  fill_unset(model.input, input_of(entry.defaults));
  return model;
}

ModelEntry entry_of(const ModelSpec& model) {
  const std::string name = model.architecture();
  if (model.script.empty())
    return model.origins.blaming("model.name", [&] { return find_model(name); });
  const auto known = std::ranges::find(all_models(), name, &ModelEntry::name);
  return {name, known == all_models().end() ? ModelDefaults{} : known->defaults, {.pools = {}}, {}};
}

fs::path initial_weights_file(const WeightsSpec& weights) {
  return weights_in(weights.initial_checkpoint.empty() ? weights.pretrained_path
                                                       : weights.initial_checkpoint);
}

fs::path weights_in(const fs::path& path) {
  if (std::error_code error; !fs::is_directory(path, error)) return path;
  for (const std::string& name : weight_file_names()) {
    if (fs::exists(path / name)) return path / name;
  }
  throw InputError("the folder {} has no {}", path, fmt::join(weight_file_names(), " or "));
}

CardOutputs outputs_beside(const fs::path& weights) {
  const fs::path file = card_beside(weights);
  const nlohmann::json card = file.empty() ? nlohmann::json() : parse_card(file);
  CardOutputs outputs;
  if (card.contains("label_names") && card["label_names"].is_array() &&
      std::ranges::all_of(card["label_names"], &nlohmann::json::is_string))
    outputs.classes = card["label_names"];
  if (!card.contains("exported_by") || !card.contains("task") || !card["task"].is_object())
    return outputs;
  try {
    Json task;  // two levels at most, as copying a deep tree would overflow the stack
    for (const auto& [name, value] : card["task"].items()) {
      if (std::ranges::all_of(value, &nlohmann::json::is_primitive)) task[name] = value;
    }
    outputs.task = TaskSpec::from(task, outputs.classes);
    if (task.value("standardized", Json()) == true) outputs.scale = outputs.task->scale;
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", file, error.what());
  }
  return outputs;
}

}  // namespace trainer
