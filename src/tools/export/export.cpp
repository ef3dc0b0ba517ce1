#include "tools/export/export.h"

#include <spdlog/spdlog.h>

#include "checkpoint/safetensors.h"
#include "config/inputs.h"
#include "core/outputs.h"
#include "core/stored_json.h"
#include "core/text.h"
#include "infer/predictor.h"
#include "models/arguments.h"
#include "resolve/resolve.h"
#include "tools/export/decoding.h"

namespace trainer {
namespace {

constexpr const char* kMark = "exported_by";

void refuse_to_replace_others(const fs::path& folder) {
  if (!fs::exists(folder / "config.json") && !fs::exists(folder / "model.safetensors")) return;
  const bool ours = fs::exists(folder / "config.json") &&
                    read_stored_json(folder / "config.json", 1 << 30).contains(kMark);
  if (!ours)
    throw InputError("{} holds a model that trainer did not export; choose another folder", folder);
}

Json model_card(const ModelSpec& spec, const TaskSpec& task, const Classifier& model) {
  Json input = spec.input.preprocessing();
  input["num_classes"] = spec.options.num_classes;
  // timm builds these for the input size. Without `first_conv`, it leaves a grey model's alone.
  input["fixed_input_size"] = matches_any(spec.architecture(), {"vit_*", "deit*", "swin*"});
  input["classifier"] = model.heads().size() == 1 ? Json(model.heads()[0]) : Json(model.heads());
  Json card{{"architecture", spec.architecture()},
            {"num_classes", spec.options.num_classes},
            {"label_names", task.classes},
            {"pretrained_cfg", input}};
  if (spec.options.pool != GlobalPool::kUnset)
    card["model_args"] = {{"global_pool", name_of(spec.options.pool)}};
  const Arguments arguments(spec.options.arguments);
  for (const auto& [name, value] : arguments.all().items()) {
    card[Arguments::is_beyond_timm(name) ? "trainer_args" : "model_args"][name] = value;
    if (name.ends_with("norm_eps"))
      spdlog::warn("timm has no argument for {}, so its outputs differ a little from trainer's",
                   Arguments::write(name, value));
  }
  card[kMark] = "trainer";
  if (task.name != TaskSpec{}.name) card["task"] = task.stored();
  return card;
}

}  // namespace

bool export_model(const Config& config, const WeightsChoice& choice, const fs::path& folder) {
  refuse_to_replace_others(folder);
  const Resolved resolved = resolve(config, {.job = Request::Job::kPredict, .weights = choice});
  std::vector<fs::path> inputs = input_files(config);
  inputs.push_back(resolved.trained.weights.file);
  require_replaceable(folder / "model.safetensors", "model.safetensors", inputs);
  const TaskSpec& task = resolved.specs.task;
  ComputeSpec compute = resolved.specs.compute;
  compute.device = "cpu";
  compute.amp = false;
  ModelSpec spec = resolved.specs.model;
  const Runtime runtime(compute, spec.input, Launch{});
  // timm has no argument for BatchNorm's epsilon, so the difference goes into the variances.
  const std::optional<double> eps = std::exchange(spec.batch_norm, {}).eps;
  spec.batch_norm_splits = 0;
  const Predictor predictor(spec, task, resolved.trained, runtime);
  const Classifier& model = predictor.model();
  if (eps) model.for_each<BatchNorm>([&](const BatchNorm& norm) { norm.emulate_eps(*eps); });

  Json card = model_card(spec, task, model);
  if (Json decoding = decoding_keys(resolved.record); !decoding.empty())
    card["decoding"] = std::move(decoding);
  StateDict tensors = model.state_dict();
  if (!rescale_head(spec, model, tensors, task.scale, {})) {
    card["task"]["standardized"] = true;
    spdlog::warn(
        "this model's outputs stay standardised: multiply them by task.std of config.json, and add "
        "task.mean");
  }
  std::error_code reported_by_writing;
  fs::create_directories(folder, reported_by_writing);
  AtomicFile weights(folder / "model.safetensors");
  AtomicFile card_file(folder / "config.json");
  write_safetensors(tensors, [&](std::string_view part) { weights.write(part); });
  card_file.write(card.dump(2) + '\n');
  weights.commit_with({&card_file});
  return !spec.script.empty() || (find_model(spec.architecture()).defaults.in_timm &&
                                  spec.options.pool != GlobalPool::kTokenAvg);
}

}  // namespace trainer
