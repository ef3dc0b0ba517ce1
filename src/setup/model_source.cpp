#include "setup/model_source.h"

#include <spdlog/spdlog.h>

#include "checkpoint/header.h"
#include "core/folders.h"
#include "hub/urls.h"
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
  return std::ranges::count(weight_file_names(), weights.filename().string()) > 0 && is_file(card)
             ? card
             : fs::path();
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
  if (!is_file(file)) model.origins.refuse("model.pretrained_path", "{} does not exist", file);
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

void warn_of_conflict(const ModelSpec& model, const fs::path& file,
                      const std::string& architecture) {
  if (architecture == model.architecture() || !model.script.empty()) return;
  spdlog::warn(
      "{} is {}, but {} says that it is of {}, whose weights may fit and still compute something "
      "else",
      model.origins.locate("model.name"), model.architecture(), file, to_valid_utf8(architecture));
}

void take_card(const fs::path& file, bool takes_name, ModelSpec& model) {
  const Card card = parse_card(read_file(file, kMaxTextBytes), file);
  if (takes_name) model.name = card.architecture;
  warn_of_conflict(model, file, card.architecture);
  if (!card.foreign_arguments.empty() && model.script.empty()) {
    throw InputError(
        "{} has model_args that the built-in {} lacks: {}. Script that model in Python, and name "
        "it in model.torchscript",
        file, model.architecture(), fmt::join(card.foreign_arguments, ", "));
  }
  fill_unset(model.input, card.input);
  if (model.options.pool == GlobalPool::kUnset) model.options.pool = card.pool;
}

// A checkpoint's `arch`, without any repository. Empty if it has none.
std::string arch_of(const fs::path& file) {
  const std::optional<Snapshot> header = file.empty() ? std::nullopt : try_header(file);
  if (!header || !header->state.config.contains("model.name")) return "";
  const std::string arch = header->state.config["model.name"];
  return arch.substr(arch.rfind('/') + 1);
}

// Only the hub's card has a tag's own preprocessing.
void warn_of_lost_preprocessing(const ModelSpec& model, const std::string& name) {
  const std::string tag = name.substr(std::min(name.find('.'), name.size() - 1) + 1);
  if (tag.empty() || tag == entry_of(model).defaults.tag ||
      (model.input.crop_pct > 0 && !model.input.mean.empty()))
    return;
  spdlog::warn(
      "{} gets the preprocessing of timm's default tag, which may not be its own. Name a folder "
      "with its config.json in model.pretrained_path, or set augmentation.mean, std, crop_pct and "
      "interpolation",
      to_valid_utf8(name));
}

// What a bare file says of itself.
void take_arch(bool takes_name, ModelSpec& model) {
  const fs::path file = initial_weights_file(model.weights);
  if (file.empty() || !model.script.empty()) return;
  const std::string arch = arch_of(file);
  const std::string architecture = arch.substr(0, arch.find('.'));
  if (takes_name && std::ranges::count(all_models(), architecture, &ModelEntry::name) > 0) {
    model.name = architecture;
    spdlog::info("The model is {}, as {} says", architecture, file);
  }
  if (!arch.empty() && (model.input.frames == 0 || !arch.starts_with("vit_")))
    warn_of_conflict(model, file, architecture);
  warn_of_lost_preprocessing(model, model.name == architecture ? arch : model.name);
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
  if (const fs::path card = find_card(model); !card.empty()) {
    take_card(card, card_names_it, model);
  } else {
    take_arch(card_names_it, model);
  }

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
  if (is_url(path.native())) return fetch_url(path);
  if (!is_folder(path)) return path;
  for (const std::string& name : weight_file_names()) {
    if (is_file(path / name)) return path / name;
  }
  throw InputError("the folder {} has no {}", path, fmt::join(weight_file_names(), " or "));
}

CardOutputs outputs_beside(const fs::path& weights) {
  const fs::path file = card_beside(weights);
  return file.empty() ? CardOutputs{} : parse_card_outputs(read_file(file, kMaxTextBytes), file);
}

}  // namespace trainer
