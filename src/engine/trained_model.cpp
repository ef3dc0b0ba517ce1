#include "trainer/engine/trained_model.h"

#include "trainer/config/keys.h"
#include "trainer/engine/model_source.h"
#include "trainer/engine/options.h"

namespace trainer {
namespace {

void inherit(Config& config, const Json& trained, const char* name) {
  if (!trained.contains(name) || config.set_on_command_line(name)) return;
  const Key& key = *find_key(name);
  const Json written = key.get(config);
  // Completing a config rewrites these names.
  const std::string text = written.is_string() ? written.get<std::string>() : "";
  const bool was_rewritten =
      text.starts_with("hf") || (config.is_video() && text.starts_with("vit_"));
  if (written != trained[name] && !config.has_default(name) && !was_rewritten) {
    spdlog::warn(
        "{} is {}, but the snapshot's {} is used; to overrule that, set it on the command line",
        config.locate(name), written.dump(), trained[name].dump());
  }
  key.set(config, trained[name], {});
}

void inherit_all(Config& config, const Json& trained) {
  // A file must never decide which code runs.
  if (!trained.value("model.torchscript", "").empty() && config.model.torchscript.empty()) {
    config.refuse("model.torchscript", "the snapshot is of a scripted model; name its file here");
  }
  config.model.plainnet_struct_txt.clear();
  for (const char* name : kStructureKeys) inherit(config, trained, name);
  for (const char* name : {"BN.bn_tf", "BN.bn_eps", "augmentation.crop_pct",
                           "augmentation.crop_mode", "augmentation.interpolation",
                           "augmentation.mean", "augmentation.std", "data_loader.exif_orientation",
                           "data_loader.shrink_to", "video.sampling_rate", "video.sparse_sample"}) {
    inherit(config, trained, name);
  }
  if (!config.set_on_command_line("augmentation.img_size") &&
      !config.set_on_command_line("augmentation.input_size")) {
    for (const char* name : {"augmentation.img_size", "augmentation.input_size"})
      inherit(config, trained, name);
  }
  config.bn.split_bn = false;  // evaluation uses only the first
  config.model.pretrained = false;
  config.model.pretrained_path.clear();
}

}  // namespace

TrainedWeights read_trained(Config& config, const fs::path& file, std::optional<bool> ema) {
  fs::path chosen = file.empty() ? weights_in(config.model.initial_checkpoint) : weights_in(file);
  if (chosen != file && !file.empty())
    config.model.pretrained_path = chosen;  // for the folder's config.json
  const bool is_pretrained = chosen.empty();
  if (is_pretrained) {
    complete_config(config);
    chosen = initial_weights_file(config);
  }
  if (chosen.empty() && config.model.torchscript.empty()) {
    throw InputError(
        "there are no weights in {}. Train first, pass --checkpoint, or set model.pretrained",
        config.folder / "snapshot");
  }

  TrainedWeights trained;
  if (!chosen.empty()) {
    // The finetune section describes the weights that a run starts from, not those that it made.
    const bool is_result =
        !file.empty() &&
        parse_snapshot(MappedFile(chosen).bytes(), chosen, Tensors::kSkip).from_trainer;
    if (is_result) config.finetune = {};
    Snapshot snapshot = load_snapshot(chosen, config.finetune.model_key);
    trained = {choose_weights(chosen, snapshot, ema), std::move(snapshot.state.classes)};
    if (snapshot.from_trainer) inherit_all(config, snapshot.state.config);
  }
  if (!is_pretrained) complete_config(config);
  config.finetune.freeze.clear();
  if (config.model.num_classes == 0)
    config.model.num_classes = count_outputs(config, trained.weights.tensors);
  return trained;
}

std::shared_ptr<Classifier> load_trained(const Config& config, const Runtime& runtime,
                                         const FileWeights& weights) {
  std::shared_ptr<Classifier> model = build_model(config, runtime);
  if (!weights.file.empty())
    copy_state(fit_weights(config, weights, *model, Head::kMustFit), model->state_dict(),
               weights.file.string());
  model->eval();
  return model;
}

}  // namespace trainer
