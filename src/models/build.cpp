#include "models/build.h"

#include <spdlog/spdlog.h>

#include "core/text.h"
#include "device/memory.h"
#include "models/profile.h"
#include "models/scripted.h"
#include "models/weight_init.h"

namespace trainer {
namespace {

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
  } catch (const std::exception& error) {
    if (is_out_of_memory(error)) throw;
    if (const auto* from_torch = dynamic_cast<const c10::Error*>(&error))
      throw refuse(first_line(from_torch->what_without_backtrace()));
    throw refuse(
        split(trim(error.what()), '\n').back());  // TorchScript ends its trace with the cause
  }
}

void check_progressive_size(const ModelSpec& spec, Classifier& model) {
  if (!spec.first_size) return;
  ModelSpec first = spec;
  first.input.size = *spec.first_size;
  try {
    if (!spec.script.empty()) scripted_outputs(first, model);
    if (spec.script.empty())
      trying_input(first, [&](const auto& shape) { return count_macs(model, shape); });
  } catch (const InputError&) {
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

}  // namespace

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

std::shared_ptr<Classifier> build_model(const ModelSpec& spec, const Placement& placement) {
  std::shared_ptr<Classifier> model = bare_model(spec, spec.options.num_classes);
  BatchNormOverrides overrides = spec.batch_norm;
  if (spec.syncs_batch_norm) overrides.group = placement.group;
  model->override_batch_norms(overrides);
  if (spec.batch_norm_splits > 0)
    model->for_each<BatchNorm>([&](BatchNorm& norm) { norm.split(spec.batch_norm_splits); });
  if (spec.checkpointing)
    model->for_each<Stage>([](Stage& stage) { stage.enable_checkpointing(); });

  model->initialize(spec.seed);
  apply_weight_init(*model, spec.init);
  if (spec.script.empty())
    trying_input(spec, [&](const auto& shape) { model->check_features(shape); });
  adjust_head(*model, spec.head_scale, spec.head_bias);
  describe(spec, *model);
  check_progressive_size(spec, *model);

  if (spec.freezes_batch_norms) {
    model->for_each<BatchNorm>([](const BatchNorm& norm) {
      for (const at::Tensor& parameter : norm.parameters()) parameter.requires_grad_(false);
    });
  }
  if (spec.last_blocks > 0)
    spec.origins.blaming("finetune.last_blocks",
                         [&] { model->freeze_before_last_blocks(spec.last_blocks); });
  if (!spec.frozen.empty())
    spec.origins.blaming("finetune.freeze", [&] { model->freeze(spec.frozen); });
  if (!spec.frozen.empty() || spec.last_blocks > 0 ||
      (spec.freezes_batch_norms && !model->frozen().empty())) {
    int64_t trained = 0;
    for (const auto& [name, parameter] : model->trainable()) trained += parameter.numel();
    spdlog::info("Frozen: all but {} parameters", format_count(trained));
  }
  model->place(placement.device, placement.format);
  return model;
}

}  // namespace trainer
