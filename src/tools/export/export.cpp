#include "tools/export/export.h"

#include <spdlog/spdlog.h>

#include "checkpoint/safetensors.h"
#include "config/inputs.h"
#include "core/outputs.h"
#include "core/stored_json.h"
#include "core/text.h"
#include "infer/predictor.h"
#include "models/arguments.h"
#include "models/probe_blend.h"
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
  if (spec.input.crop_mode == CropMode::kCenterFloor)
    spdlog::warn(
        "timm has no crop_mode center_floor, so its crop may lie a pixel from trainer's; "
        "train with center for the same pixels");
  card[kMark] = "trainer";
  if (task.name != TaskSpec{}.name) card["task"] = task.stored();
  return card;
}

// A probe that chose the class token alone is a model that timm has.
void drop_unused_patches(ModelSpec& spec, const Classifier& model, StateDict& tensors) {
  if (spec.options.pool != GlobalPool::kTokenAvgMax) return;
  at::Tensor& weight =
      std::ranges::find(tensors, "head.weight", &StateDict::value_type::first)->second;
  const int64_t plain = model.plain_width(weight.size(1));
  if (weight.slice(1, plain).any().item<bool>()) return;
  weight = weight.slice(1, 0, plain).contiguous();
  spec.options.pool = GlobalPool::kToken;
}

std::string obstacle_for_timm(const ModelSpec& spec, bool is_blend) {
  if (!spec.script.empty()) return "";
  if (!find_model(spec.architecture()).defaults.in_timm ||
      spec.options.pool == GlobalPool::kTokenAvg)
    return "timm does not have this architecture";
  std::vector<std::string> keys;
  if (spec.options.pool == GlobalPool::kTokenAvgMax) keys.emplace_back("finetune.patches=false");
  if (is_blend) keys.emplace_back("finetune.blend=false");
  if (keys.empty()) return "";
  return fmt::format("timm cannot express this model's head, which training with {} keeps plain",
                     fmt::join(keys, " and "));
}

}  // namespace

std::string export_model(const Config& config, const WeightsChoice& choice,
                         const fs::path& folder) {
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
  const bool is_blend = model.blend && model.blend->share > 0;
  if (eps) {
    // A blended probe shares some statistics with the model, and those change only once.
    std::set<const void*> done;
    const auto emulate = [&](const BatchNorm& norm) {
      if (done.insert(norm.buffers().at(0).const_data_ptr()).second) norm.emulate_eps(*eps);
    };
    model.for_each<BatchNorm>(emulate);
    if (is_blend) model.blend->probe().for_each<BatchNorm>(emulate);
  }
  StateDict tensors = model.state_dict();
  if (is_blend) {
    std::ranges::move(model.blend->stored(), std::back_inserter(tensors));
  } else {
    drop_unused_patches(spec, model, tensors);
  }

  Json card = model_card(spec, task, model);
  if (Json decoding = decoding_keys(resolved.record); !decoding.empty())
    card["decoding"] = std::move(decoding);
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
  return obstacle_for_timm(spec, is_blend);
}

}  // namespace trainer
