#include "trainer/engine/model_setup.h"

#include "trainer/core/text.h"
#include "trainer/engine/model_source.h"
#include "trainer/engine/options.h"
#include "trainer/models/adapt.h"
#include "trainer/models/profile.h"
#include "trainer/models/scripted.h"
#include "trainer/models/weight_init.h"

namespace trainer {
namespace {

std::shared_ptr<Classifier> bare_model(const Config& config, int classes) {
  if (!config.model.torchscript.empty()) {
    return blaming(config, "model.torchscript",
                   [&] { return load_scripted_model(config.model.torchscript); });
  }
  ModelOptions options = model_options(config);
  options.num_classes = classes;
  const char* key = config.model.plainnet_struct.empty() ? "model.name" : "model.plainnet_struct";
  return blaming(config, key, [&] { return find_model(architecture(config)).build(options); });
}

// The first run of a model is where a wrong input shows.
template <class Run>
auto trying_input(const Config& config, const Run& run) {
  const std::vector<int64_t> shape = sample_shape(config);
  const auto refuse = [&](std::string_view reason) {
    return InputError("{}: {} cannot take an input of {}: {}",
                      config.locate("augmentation.img_size"), config.model.name,
                      fmt::join(shape, "x"), to_valid_utf8(reason));
  };
  try {
    return run(shape);
  } catch (const c10::Error& error) {
    throw refuse(first_line(error.what_without_backtrace()));
  } catch (const std::exception& error) {
    throw refuse(
        split(trim(error.what()), '\n').back());  // TorchScript ends its trace with the cause
  }
}

int scripted_outputs(const Config& config, Classifier& model) {
  return trying_input(config, [&](const std::vector<int64_t>& shape) {
    const at::NoGradGuard no_grad;
    model.eval();
    const at::Tensor logits = model.forward(at::zeros(shape).unsqueeze(0));
    model.train();
    if (logits.dim() != 2)
      throw InputError("it returns {} dimensions, not [batch, classes]", logits.dim());
    return static_cast<int>(logits.size(1));
  });
}

void check_progressive_size(const Config& config, Classifier& model) {
  const Size first = training_size(config, 0);
  if (first == input_size(config) || !config.model.torchscript.empty()) return;
  try {
    count_macs(model, {config.model.in_chans, first.height, first.width});
  } catch (const c10::Error&) {
    config.refuse("augmentation.progressive_size",
                  "{} takes only inputs of the size that it was built for", config.model.name);
  }
}

void describe(const Config& config, Classifier& model) {
  std::string cost;
  if (config.model.torchscript.empty()) {
    cost = format_count(
               trying_input(config, [&](const auto& shape) { return count_macs(model, shape); })) +
           " MACs ";
  } else if (const int outputs = scripted_outputs(config, model);
             outputs != config.model.num_classes) {
    config.refuse(
        "model.torchscript",
        "it has {} outputs, not {}; script it with that many classes, or set model.num_classes",
        outputs, config.model.num_classes);
  }

  const std::vector<int64_t> sample = sample_shape(config);
  spdlog::info("Model: {}, {} classes, {} parameters ({}), {}at {}", config.model.name,
               config.model.num_classes, format_count(model.count_parameters()),
               model.count_parameters(), cost.empty() ? "scripted, " : cost,
               fmt::join(std::span(sample).subspan(1), "x"));
}

std::vector<int64_t> read_label_map(const Config& config) {
  if (config.finetune.label_map.empty()) return {};
  return blaming(config, "finetune.label_map", [&] {
    const auto map = nlohmann::json::parse(read_file(config.finetune.label_map, 64 << 20), nullptr,
                                           /*allow_exceptions=*/false);
    if (!map.is_array() || map.empty() ||
        !std::ranges::all_of(map, &nlohmann::json::is_number_integer)) {
      throw InputError("{} is not a JSON list of whole numbers", config.finetune.label_map);
    }
    return map.get<std::vector<int64_t>>();
  });
}

}  // namespace

std::shared_ptr<Classifier> build_model(const Config& config, const Runtime& runtime) {
  const Config::Model& settings = config.model;
  std::shared_ptr<Classifier> model = bare_model(config, settings.num_classes);
  model->override_batch_norms(batch_norm_overrides(config, runtime.group));
  if (config.bn.split_bn)
    model->for_each<BatchNorm>(
        [&](BatchNorm& norm) { norm.split(config.augmentation.aug_splits); });
  if (settings.grad_checkpointing)
    model->for_each<Stage>([](Stage& stage) { stage.enable_checkpointing(); });

  model->initialize(static_cast<int64_t>(config.seed));
  if (settings.weight_init != WeightInit::kUnset) apply_weight_init(*model, settings.weight_init);
  adjust_head(*model, settings.head_init_scale, settings.head_init_bias);
  describe(config, *model);
  check_progressive_size(config, *model);

  if (!config.finetune.freeze.empty()) {
    blaming(config, "finetune.freeze", [&] { model->freeze(config.finetune.freeze); });
    int64_t trained = 0;
    for (const auto& [name, parameter] : model->trainable()) trained += parameter.numel();
    spdlog::info("Frozen: all but {} parameters", format_count(trained));
  }
  model->place(runtime.device, runtime.format);
  return model;
}

int count_outputs(const Config& config, const StateDict& weights) {
  if (!config.finetune.label_map.empty()) return static_cast<int>(read_label_map(config).size());
  const std::shared_ptr<Classifier> model = bare_model(config, 1000);
  if (!config.model.torchscript.empty()) return scripted_outputs(config, *model);
  // A head's last tensor has a row for each class.
  std::string last;
  for (const auto& [name, tensor] : model->state_dict()) {
    if (matches_any(name, model->heads())) last = name;
  }
  for (const auto& [name, tensor] : weights) {
    const bool is_last = name == config.finetune.model_prefix + last ||
                         name == config.finetune.model_prefix + '.' + last;
    if (is_last && tensor.dim() > 0 && tensor.is_non_overlapping_and_dense())
      return static_cast<int>(std::clamp<int64_t>(tensor.size(0), 1, 10'000'000));
  }
  return 1;  // loading then says what is wrong
}

FileWeights choose_weights(const fs::path& file, const Snapshot& snapshot,
                           std::optional<bool> ema) {
  const bool averaged = ema.value_or(snapshot.prefers_ema());
  if (averaged && snapshot.ema.empty()) throw InputError("{} holds no EMA weights", file);
  spdlog::info("Weights: {}{}", file, averaged ? " (EMA)" : "");
  FileWeights weights{file, averaged ? snapshot.ema : snapshot.weights};
  if (snapshot.from_trainer) {
    const Json& shape = snapshot.state.preprocessing.at("input_size");
    weights.trained_size = Size{shape.at(shape.size() - 1), shape.at(shape.size() - 2)};
  }
  return weights;
}

StateDict fit_weights(const Config& config, const FileWeights& weights, const Classifier& model,
                      Head head) {
  const Config::Finetune& finetune = config.finetune;
  const AdaptOptions options{.prefix = finetune.model_prefix,
                             .label_map = read_label_map(config),
                             .head_may_differ = head == Head::kMayBeNew,
                             .reset_head = finetune.reset_head && head == Head::kMayBeNew,
                             .allow_missing = finetune.allow_missing,
                             .allow_unexpected = finetune.allow_unexpected,
                             .trained_size = weights.trained_size};
  try {
    Adapted adapted = adapt_weights(weights.tensors, model, options);
    for (const std::string& change : adapted.changes) spdlog::info("  {}", change);
    return std::move(adapted.weights);
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", weights.file, error.what());
  }
}

StateDict initial_weights(const Config& config, const fs::path& file, const Classifier& model) {
  const char* key = config.model.initial_checkpoint.empty() ? "model.pretrained_path"
                                                            : "model.initial_checkpoint";
  return blaming(config, key, [&] {
    return fit_weights(config, choose_weights(file, load_snapshot(file, config.finetune.model_key)),
                       model, Head::kMayBeNew);
  });
}

}  // namespace trainer
