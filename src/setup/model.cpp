#include "setup/model.h"

#include <spdlog/spdlog.h>

#include "setup/trained.h"
#include "trainer/core/text.h"
#include "trainer/models/adapt.h"
#include "trainer/models/profile.h"
#include "trainer/models/scripted.h"
#include "trainer/models/weight_init.h"

namespace trainer {
namespace {

std::shared_ptr<Classifier> bare_model(const ModelSpec& spec, int64_t classes) {
  if (!spec.script.empty()) {
    return spec.origins.blaming("model.torchscript",
                                [&] { return load_scripted_model(spec.script); });
  }
  ModelOptions options = spec.build_options();
  options.num_classes = classes;
  const char* key = spec.options.zen.structure.empty() ? "model.name" : "model.plainnet_struct";
  return spec.origins.blaming(key, [&] { return find_model(spec.architecture()).build(options); });
}

// The first run of a model is where a wrong input shows.
template <class Run>
auto trying_input(const ModelSpec& spec, const Run& run) {
  const std::vector<int64_t> shape = spec.input.shape();
  const auto refuse = [&](std::string_view reason) {
    return InputError("{}: {} cannot take an input of {}: {}",
                      spec.origins.locate("augmentation.img_size"), spec.name,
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

int scripted_outputs(const ModelSpec& spec, Classifier& model) {
  return trying_input(spec, [&](const std::vector<int64_t>& shape) {
    const at::NoGradGuard no_grad;
    model.eval();
    const at::Tensor logits = model.forward(at::zeros(shape).unsqueeze(0));
    model.train();
    if (logits.dim() != 2)
      throw InputError("it returns {} dimensions, not [batch, classes]", logits.dim());
    return static_cast<int>(logits.size(1));
  });
}

void check_progressive_size(const ModelSpec& spec, Classifier& model) {
  if (!spec.first_size || !spec.script.empty()) return;
  try {
    count_macs(model, {spec.input.channels, spec.first_size->height, spec.first_size->width});
  } catch (const c10::Error&) {
    spec.origins.refuse("augmentation.progressive_size",
                        "{} takes only inputs of the size that it was built for", spec.name);
  }
}

void describe(const ModelSpec& spec, Classifier& model) {
  std::string cost;
  if (spec.script.empty()) {
    cost = format_count(
               trying_input(spec, [&](const auto& shape) { return count_macs(model, shape); })) +
           " MACs ";
  } else if (const int outputs = scripted_outputs(spec, model);
             outputs != spec.options.num_classes) {
    spec.origins.refuse(
        "model.torchscript",
        "it has {} outputs, not {}; script it with that many classes, or set model.num_classes",
        outputs, spec.options.num_classes);
  }

  const std::vector<int64_t> sample = spec.input.shape();
  spdlog::info("Model: {}, {} classes, {} parameters ({}), {}at {}", spec.name,
               spec.options.num_classes, format_count(model.count_parameters()),
               model.count_parameters(), cost.empty() ? "scripted, " : cost,
               fmt::join(std::span(sample).subspan(1), "x"));
}

std::vector<int64_t> read_label_map(const ModelSpec& spec) {
  if (spec.weights.label_map.empty()) return {};
  return spec.origins.blaming("finetune.label_map", [&] {
    const auto map = nlohmann::json::parse(read_file(spec.weights.label_map, 64 << 20), nullptr,
                                           /*allow_exceptions=*/false);
    if (!map.is_array() || map.empty() ||
        !std::ranges::all_of(map, &nlohmann::json::is_number_integer)) {
      throw InputError("{} is not a JSON list of whole numbers", spec.weights.label_map);
    }
    return map.get<std::vector<int64_t>>();
  });
}

}  // namespace

std::shared_ptr<Classifier> build_model(const ModelSpec& spec, const Runtime& runtime) {
  std::shared_ptr<Classifier> model = bare_model(spec, spec.options.num_classes);
  BatchNormOverrides overrides = spec.batch_norm;
  if (spec.syncs_batch_norm) overrides.group = runtime.group;
  model->override_batch_norms(overrides);
  if (spec.batch_norm_splits > 0)
    model->for_each<BatchNorm>([&](BatchNorm& norm) { norm.split(spec.batch_norm_splits); });
  if (spec.checkpointing)
    model->for_each<Stage>([](Stage& stage) { stage.enable_checkpointing(); });

  model->initialize(spec.seed);
  apply_weight_init(*model, spec.init);
  adjust_head(*model, spec.head_scale, spec.head_bias);
  describe(spec, *model);
  check_progressive_size(spec, *model);

  if (!spec.frozen.empty()) {
    spec.origins.blaming("finetune.freeze", [&] { model->freeze(spec.frozen); });
    int64_t trained = 0;
    for (const auto& [name, parameter] : model->trainable()) trained += parameter.numel();
    spdlog::info("Frozen: all but {} parameters", format_count(trained));
  }
  model->place(runtime.device, runtime.format);
  return model;
}

int count_outputs(const ModelSpec& spec, const StateDict& weights) {
  if (!spec.weights.label_map.empty()) return static_cast<int>(read_label_map(spec).size());
  const std::shared_ptr<Classifier> model = bare_model(spec, 1000);
  if (!spec.script.empty()) return scripted_outputs(spec, *model);
  // A head's last tensor has a row for each class.
  std::string last;
  for (const auto& [name, tensor] : model->state_dict()) {
    if (matches_any(name, model->heads())) last = name;
  }
  for (const auto& [name, tensor] : weights) {
    const bool is_last =
        name == spec.weights.adapt.prefix + last || name == spec.weights.adapt.prefix + '.' + last;
    if (is_last && tensor.dim() > 0 && tensor.is_non_overlapping_and_dense())
      return static_cast<int>(std::clamp<int64_t>(tensor.size(0), 1, 10'000'000));
  }
  return 1;  // loading then says what is wrong
}

FileWeights choose_weights(const fs::path& file, const Snapshot& snapshot,
                           std::optional<bool> ema) {
  const bool averaged = ema.value_or(snapshot.prefers_ema());
  if (averaged && snapshot.ema.empty()) throw InputError("{} holds no EMA weights", file);
  FileWeights weights{file, averaged ? snapshot.ema : snapshot.weights, {}, averaged};
  if (snapshot.from_trainer) {
    const Json& shape = snapshot.state.preprocessing.at("input_size");
    weights.trained_size = Size{shape.at(shape.size() - 1), shape.at(shape.size() - 2)};
  }
  return weights;
}

StateDict fit_weights(const ModelSpec& spec, const FileWeights& weights, const Classifier& model,
                      Head head) {
  spdlog::info("Weights: {}{}", weights.file, weights.averaged ? " (EMA)" : "");
  AdaptOptions options = spec.weights.adapt;
  options.label_map = read_label_map(spec);
  options.head_may_differ = head == Head::kMayBeNew;
  options.reset_head = options.reset_head && head == Head::kMayBeNew;
  options.trained_size = weights.trained_size;
  try {
    Adapted adapted = adapt_weights(weights.tensors, model, options);
    for (const std::string& change : adapted.changes) spdlog::info("  {}", change);
    return std::move(adapted.weights);
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", weights.file, error.what());
  }
}

StateDict initial_weights(const ModelSpec& spec, const TaskSpec& task, const fs::path& file,
                          const Classifier& model) {
  const char* key = spec.weights.initial_checkpoint.empty() ? "model.pretrained_path"
                                                            : "model.initial_checkpoint";
  return spec.origins.blaming(key, [&] {
    const Trained trained = open_trained(file, {}, spec.weights.model_key);
    StateDict weights = fit_weights(spec, trained.weights, model, Head::kMayBeNew);
    // A head that goes on with the same targets starts from the predictions that it made.
    if (trained.task && trained.task->name == task.name && trained.classes == task.classes &&
        !spec.weights.adapt.reset_head)
      rescale_head(spec, model, weights, trained.scale, task.scale);
    return weights;
  });
}

bool rescale_head(const ModelSpec& spec, const Classifier& model, StateDict& weights,
                  const OutputScale& from, const OutputScale& to) {
  if (from == to) return true;
  const int64_t outputs = spec.options.num_classes;
  // In each head, the last two tensors are the weight and the bias of the outputs.
  std::vector<at::Tensor*> ends;
  for (const std::string& head : model.heads()) {
    std::vector<at::Tensor*> own;
    std::string last;
    for (const auto& [name, tensor] : model.state_dict()) {
      const auto found = std::ranges::find(weights, name, &StateDict::value_type::first);
      if (!matches(name, head) || found == weights.end()) continue;
      own.push_back(&found->second);
      last = name;
    }
    if (!spec.script.empty() || own.size() < 2 || !last.ends_with(".bias")) return false;
    ends.insert(ends.end(), own.end() - 2, own.end());
  }
  if (std::ranges::any_of(
          ends, [&](const at::Tensor* end) { return end->dim() == 0 || end->size(0) != outputs; }))
    return false;

  const at::Tensor zeros = at::zeros({1, outputs});
  const auto deviation = [&](const OutputScale& scale) {
    return scale.mean.empty() ? at::ones({outputs}, at::kDouble) : at::tensor(scale.deviation);
  };
  const at::Tensor factor = deviation(from) / deviation(to);
  const at::Tensor shift = (unscale(zeros, from) - unscale(zeros, to))[0] / deviation(to);
  for (at::Tensor* end : ends) {
    const at::Tensor scaled = (end->detach().cpu().movedim(0, -1) * factor).movedim(-1, 0);
    *end = (end->dim() == 1 ? scaled + shift : scaled).to(at::kFloat).contiguous();
  }
  return true;
}

at::Tensor unscale(const at::Tensor& outputs, const OutputScale& scale) {
  if (scale.mean.empty()) return outputs.to(at::kDouble);
  return outputs * at::tensor(scale.deviation) + at::tensor(scale.mean);
}

}  // namespace trainer
