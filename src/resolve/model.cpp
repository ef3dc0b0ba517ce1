#include "resolve/model.h"

#include <spdlog/spdlog.h>

#include "checkpoint/snapshot.h"
#include "checkpoint/snapshot_store.h"
#include "config/keys.h"
#include "core/folders.h"
#include "core/text.h"
#include "pretrained/model_source.h"
#include "pretrained/weights.h"
#include "resolve/key_layers.h"
#include "resolve/translate.h"

namespace trainer {
namespace {

constexpr size_t kMaxStructureBytes = 16 << 20;

// What was not given is left open, for the card and the registry to fill in.
ModelSpec asked_model(const Config& keys) {
  ModelSpec asked = model_spec(keys);
  if (!keys.was_given("model.name")) asked.name.clear();
  if (!keys.was_given("model.pretrained")) asked.weights.pretrained.reset();
  if (!keys.was_given("model.in_chans") && keys.augmentation.input_size.size() != 3)
    asked.input.channels = 0;
  if (const fs::path& file = keys.model.plainnet_struct_txt; !file.empty()) {
    const std::string text = asked.origins.blaming(
        "model.plainnet_struct_txt", [&] { return read_file(file, kMaxStructureBytes); });
    asked.options.zen.structure = to_valid_utf8(trim(text));
  }
  return asked;
}

void refuse_foreign_keys(const Config& keys, const ModelSpec& model) {
  const Abilities can = entry_of(model).abilities;
  if (!can.zen_options && !model.options.zen.structure.empty())
    keys.refuse("model.plainnet_struct", "{} has no such option", model.name);
  for (const Key& key : all_keys()) {
    for (const auto& [trait, able] : {std::pair{Trait::kForDropBlock, can.drop_block},
                                      {Trait::kForZen, can.zen_options},
                                      {Trait::kForNes, can.nes_options},
                                      {Trait::kForBuiltIn, model.script.empty()}}) {
      if (!able && key.rule.has(trait) && !keys.has_default(key.name))
        keys.refuse(key.name, "{} has no such option", model.name);
    }
  }
}

// Returns the weight file that the command, the folder or model.resume has; empty if none does.
fs::path named_file(const Config& config, const WeightsChoice& choice) {
  if (!choice.file.empty()) return choice.file;
  const fs::path best = SnapshotStore(config.folder).best_file();
  return fs::exists(best) ? best : config.model.resume;
}

// Names the weights in `file` as the model's own, so that what they say of themselves is read.
Config pointing_at(Config keys, const fs::path& named, const fs::path& file) {
  keys.finetune.freeze.clear();
  if (file.empty()) return keys;
  const std::optional<Snapshot> header = try_header(file);
  const bool is_snapshot = header && header->from_trainer;
  if (!is_snapshot) keys.model.initial_checkpoint = file;
  if (named.empty()) return keys;
  if (file != named) keys.model.pretrained_path = file;  // a folder, which may have a card
  // That section describes the weights that a run starts from, not those that it made.
  if (is_snapshot) keys.finetune = {};
  return keys;
}

}  // namespace

Config with_inherited_preprocessing(const Config& keys) {
  const bool is_checkpoint = !keys.model.initial_checkpoint.empty();
  const fs::path& named =
      is_checkpoint ? keys.model.initial_checkpoint : keys.model.pretrained_path;
  if (named.empty()) return keys;
  const fs::path file = weights_in(named);
  const std::optional<Snapshot> header = try_header(file);
  const bool is_snapshot = header && header->from_trainer;
  // An export's card has the rest.
  const Json stored =
      is_snapshot ? header->state.model : (is_checkpoint ? Json() : outputs_beside(file).decoding);
  if (stored.empty()) return keys;
  // A run goes on as it began, whatever has become of that file. A mere probe is fitted anew.
  if (const std::optional<RunState> earlier = earlier_state(keys); earlier && earlier->updates > 0)
    return with_preprocessing_of(keys, earlier->config);
  spdlog::info("Preprocessing that the config leaves open is that of {}", file);
  return with_preprocessing_of(keys, stored);
}

ModelSpec resolve_model(const Config& keys) {
  ModelSpec model = complete_model(asked_model(keys));
  refuse_foreign_keys(keys, model);
  if (GlobalPool& pool = model.options.pool;
      keys.finetune.patches && keys.model.gp == GlobalPool::kUnset && pool == GlobalPool::kToken &&
      std::ranges::count(entry_of(model).abilities.pools, GlobalPool::kTokenAvgMax) > 0)
    pool = GlobalPool::kTokenAvgMax;
  const Size size = model.input.size;
  if (keys.augmentation.progressive_size > size.height) {
    keys.refuse("augmentation.progressive_size", "found {}, but the full size is {}",
                keys.augmentation.progressive_size, size.height);
  }
  if (const Size first = progression_of(keys).size_at(0, size); first != size)
    model.first_size = first;
  return model;
}

ResolvedModel resolve_model_to_train(const Config& keys) {
  const Config::Model& asked = keys.model;
  const bool has_source =
      (keys.was_given("model.pretrained") ? asked.pretrained : asked.name.starts_with("hf")) ||
      !asked.pretrained_path.empty() || !asked.initial_checkpoint.empty();
  try {
    const Config fed = with_inherited_preprocessing(keys);
    ModelSpec model = resolve_model(fed);
    if (const fs::path file = initial_weights_file(model.weights); has_source && !is_file(file))
      keys.refuse(
          asked.initial_checkpoint.empty() ? "model.pretrained_path" : "model.initial_checkpoint",
          "cannot read {}: there is no such file", file);
    return {fed, std::move(model)};
  } catch (const Error& error) {
    const Json earlier = has_source ? earlier_config(keys) : Json();
    if (earlier.is_null()) throw;
    spdlog::info("The snapshot stands in for the weights that the run started from ({})",
                 error.what());
    const Config resumed = with_earlier_model(keys, earlier);
    ModelSpec model = resolve_model(resumed);
    // The run's record goes on naming them.
    model.weights.pretrained = earlier.value("model.pretrained", false);
    model.weights.pretrained_path = earlier.value("model.pretrained_path", "");
    model.weights.initial_checkpoint = asked.initial_checkpoint;
    return {resumed, std::move(model)};
  }
}

std::pair<ResolvedModel, TrainedWeights> resolve_trained_model(const Config& config,
                                                               const WeightsChoice& choice) {
  const fs::path named = named_file(config, choice);
  fs::path file = weights_in(named.empty() ? config.model.initial_checkpoint : named);
  const Config asked = pointing_at(config, named, file);
  std::optional<ModelSpec> pretrained;
  if (file.empty())
    file = weights_in(pretrained.emplace(resolve_model(asked)).weights.pretrained_path);
  if (file.empty() && config.model.torchscript.empty()) {
    throw InputError(
        "there are no weights in {}. Train first, pass --checkpoint, or set model.pretrained",
        config.folder / "snapshot");
  }
  TrainedWeights trained =
      file.empty() ? TrainedWeights{} : open_trained(file, choice.ema, asked.finetune.model_key);
  const Config keys = with_stored_keys(asked, trained);
  ModelSpec model = pretrained && trained.model.is_null() ? *pretrained : resolve_model(keys);
  if (model.options.num_classes == 0)
    model.options.num_classes = count_outputs(model, trained.weights.tensors);
  return {ResolvedModel{keys, std::move(model)}, std::move(trained)};
}

}  // namespace trainer
