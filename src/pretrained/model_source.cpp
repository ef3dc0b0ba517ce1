#include "pretrained/model_source.h"

#include <spdlog/spdlog.h>

#include "checkpoint/snapshot.h"
#include "core/folders.h"
#include "core/text.h"
#include "models/arguments.h"
#include "pretrained/hub_model.h"

namespace trainer {
namespace {

fs::path card_beside(const fs::path& weights) {
  const fs::path card = weights.parent_path() / kCardFile;
  return std::ranges::count(weight_file_names(), weights.filename().string()) > 0 && is_file(card)
             ? card
             : fs::path();
}

// The config.json that describes the weights. Empty if there is none.
fs::path find_card(const ModelSpec& model, std::optional<HubModel>& hub) {
  const WeightsSpec& weights = model.weights;
  if (!weights.pretrained_path.empty()) {
    const fs::path file = weights_in(weights.pretrained_path);
    if (!is_file(file)) model.origins.refuse("model.pretrained_path", "{} does not exist", file);
    // The user did not choose what lies beside a URL.
    if (fs::path card = card_beside(file);
        !card.empty() && (!is_url(weights.pretrained_path.native()) || is_card(card)))
      return card;
  }
  if (hub || model.name.starts_with(kHubPrefix)) {
    return model.origins.blaming(
        "model.name", [&] { return hub ? fetch_card(*hub) : fetch_card(hub_id(model)); });
  }
  // No tensor of Transformers' shows the activation or the epsilon.
  const fs::path card = card_beside(initial_weights_file(weights));
  return !card.empty() && model.script.empty() && is_transformers_card(card) ? card : fs::path();
}

// Adds model arguments, except those that the user has given.
void add_arguments(ModelSpec& model, const Json& more) {
  std::vector<std::string>& written = model.options.arguments;
  const Arguments given =
      model.origins.blaming("model.model_kwargs", [&] { return Arguments(written); });
  for (const auto& [name, value] : more.items()) {
    if (!given.all().contains(name)) written.push_back(Arguments::write(name, value));
  }
}

// Lists as "name: value" the arguments that the model does not take.
std::vector<std::string> foreign_arguments(const ModelSpec& model, const Json& arguments) {
  const std::vector<std::string> known = entry_of(model).abilities.arguments;
  std::vector<std::string> foreign;
  for (const auto& [name, value] : arguments.items()) {
    if (std::ranges::count(known, name) == 0)
      foreign.push_back(fmt::format("{}: {}", name, value.dump()));
  }
  return foreign;
}

void check_arguments(const ModelSpec& model) {
  const Arguments given = model.origins.blaming("model.model_kwargs",
                                                [&] { return Arguments(model.options.arguments); });
  const std::vector<std::string> foreign = foreign_arguments(model, given.all());
  if (foreign.empty() || !model.script.empty()) return;
  const std::vector<std::string> known = entry_of(model).abilities.arguments;
  model.origins.refuse("model.model_kwargs", "{} cannot take {}; it takes {}", model.name,
                       foreign[0],
                       known.empty() ? "no arguments" : fmt::to_string(fmt::join(known, ", ")));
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
  const Card card = read_card(file);
  if (takes_name) model.name = card.architecture;
  warn_of_conflict(model, file, card.architecture);
  const std::vector<std::string> foreign = foreign_arguments(model, card.arguments);
  if (!foreign.empty() && model.script.empty()) {
    throw InputError(
        "{} has model_args that the built-in {} lacks: {}. Script that model in Python, and name "
        "it in model.torchscript",
        file, model.architecture(), fmt::join(foreign, ", "));
  }
  if (model.script.empty()) add_arguments(model, card.arguments);
  model.options.video.tubelet = card.tubelet.value_or(model.options.video.tubelet);
  fill_unset(model.input, card.input);
  if (model.options.pool == GlobalPool::kUnset) model.options.pool = card.pool;
}

// A checkpoint's `arch`, without any repository. Empty if it has none.
std::string arch_of(const std::optional<Snapshot>& header) {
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

// Takes the architecture from the metadata of a weight file that has no card.
void take_arch(bool takes_name, ModelSpec& model) {
  const fs::path file = initial_weights_file(model.weights);
  if (file.empty() || !model.script.empty()) return;
  const std::optional<Snapshot> header = try_header(file);
  const std::string arch = arch_of(header);
  const std::string architecture = arch.substr(0, arch.find('.'));
  if (takes_name && std::ranges::count(all_models(), architecture, &ModelEntry::name) > 0) {
    model.name = architecture;
    spdlog::info("The model is {}, as {} says", architecture, file);
  }
  if (header && header->from_trainer && architecture == model.architecture())
    add_arguments(model, Arguments(header->state.model.value("model.model_kwargs",
                                                             std::vector<std::string>()))
                             .all());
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
  WeightsSpec& weights = model.weights;
  weights.pretrained = weights.pretrained.value_or(model.name.starts_with(kHubPrefix));
  const bool downloads = *weights.pretrained && weights.pretrained_path.empty();
  const bool needs_weights = weights.initial_checkpoint.empty();
  std::optional<HubModel> hub;
  if (downloads) {
    hub = model.origins.blaming("model.name", [&] {
      return HubModel(hub_id(model),
                      needs_weights ? weight_file_names() : std::vector<std::string>{kCardFile});
    });
  }
  if (const fs::path card = find_card(model, hub); !card.empty()) {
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
  check_arguments(model);
  // Last, so that a model that cannot be used costs no download.
  if (hub && needs_weights)
    weights.pretrained_path =
        model.origins.blaming("model.name", [&] { return fetch_weights(*hub); });
  return model;
}

ModelEntry entry_of(const ModelSpec& model) {
  const std::string name = model.architecture();
  if (model.script.empty())
    return model.origins.blaming("model.name", [&] { return find_model(name); });
  const auto known = std::ranges::find(all_models(), name, &ModelEntry::name);
  return {name, known == all_models().end() ? ModelDefaults{} : known->defaults, {.pools = {}}, {}};
}

fs::path initial_weights_file(const WeightsSpec& weights) { return weights_in(weights.named()); }

fs::path weights_in(const fs::path& path) {
  if (is_url(path.native())) return fetch_weights_at(path);
  if (!is_folder(path)) return path;
  for (const std::string& name : weight_file_names()) {
    if (is_file(path / name)) return path / name;
  }
  throw InputError("the folder {} has no {}", path, fmt::join(weight_file_names(), " or "));
}

CardOutputs outputs_beside(const fs::path& weights) {
  const fs::path file = card_beside(weights);
  return file.empty() ? CardOutputs{} : parse_card_outputs(read_file(file, kMaxCardBytes), file);
}

}  // namespace trainer
