#include "pretrained/weights.h"

#include <spdlog/spdlog.h>

#include "core/text.h"
#include "models/adapt.h"
#include "models/build.h"
#include "models/matching.h"
#include "models/probe_blend.h"
#include "pretrained/trained.h"

namespace trainer {
namespace {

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

// The scale of a head whose rows were taken by name. A new row is in the new scale already.
OutputScale scale_of_rows(const OutputScale& old, const std::vector<int64_t>& rows,
                          OutputScale fresh) {
  if (rows.empty()) return old;
  for (size_t i = 0; i < fresh.mean.size(); ++i) {
    if (rows[i] < 0) continue;
    fresh.mean[i] = old.mean[rows[i]];
    fresh.deviation[i] = old.deviation[rows[i]];
  }
  return fresh;
}

}  // namespace

int count_outputs(const ModelSpec& spec, const StateDict& weights) {
  if (!spec.weights.label_map.empty()) return static_cast<int>(read_label_map(spec).size());
  const std::shared_ptr<Classifier> model = bare_model(spec, 1000);
  if (!spec.script.empty()) return scripted_outputs(spec, *model);
  // A head's last tensor has a row for each class.
  std::string last;
  for (const auto& [name, tensor] : model->state_dict()) {
    if (matches_any(name, model->heads())) last = name;
  }
  Changes unused;
  const at::Tensor rows = match_tensors(weights, *model, spec.weights.adapt, unused)[last];
  if (rows.defined() && rows.dim() > 0 && rows.is_non_overlapping_and_dense())
    return static_cast<int>(std::clamp<int64_t>(rows.size(0), 1, 10'000'000));
  return 1;  // loading then says what is wrong
}

FileWeights choose_weights(const fs::path& file, const Snapshot& snapshot,
                           std::optional<bool> ema) {
  const bool averaged = ema.value_or(snapshot.prefers_ema());
  if (averaged && snapshot.ema.empty()) throw InputError("{} holds no EMA weights", file);
  FileWeights weights{file, averaged ? snapshot.ema : snapshot.weights, {}, averaged};
  weights.probe = ProbeBlend::take_from(weights.tensors);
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
  options.rescales_new_head = spec.head_scale <= 1;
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
    const TrainedWeights trained = open_trained(file, {}, spec.weights.model_key);
    const bool same_task = trained.task && trained.task->name == task.name;
    ModelSpec fitted = spec;
    std::vector<int64_t>& rows = fitted.weights.adapt.rows_by_name;
    if (!trained.classes.empty() && !task.classes.empty() && trained.classes != task.classes) {
      rows = indices_by_name(task.classes, trained.classes);
      rows.resize(spec.options.num_classes, -1);
    }
    StateDict weights = fit_weights(fitted, trained.weights, model, Head::kMayBeNew);
    require_finite(weights, file);
    // A head that goes on with a target starts from the predictions that it made.
    if (same_task && !trained.scale.mean.empty() && !spec.weights.adapt.reset_head &&
        spec.weights.label_map.empty())
      rescale_head(spec, model, weights, scale_of_rows(trained.scale, rows, task.scale),
                   task.scale);
    return weights;
  });
}

std::vector<int64_t> indices_by_name(const ClassNames& names, const ClassNames& among) {
  std::unordered_map<std::string_view, int64_t> known;
  for (int64_t i = 0; i < std::ssize(among); ++i) known.emplace(among[i], i);
  std::vector<int64_t> indices;
  for (const std::string& name : names) indices.push_back(known.contains(name) ? known[name] : -1);
  return indices;
}

void require_finite(const StateDict& weights, const fs::path& file) {
  for (const auto& [name, tensor] : weights) {
    if (tensor.is_floating_point() && !tensor.sum(at::kDouble).isfinite().item<bool>())
      throw InputError("cannot use {}: its {} is not finite", file, name);
  }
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
    for (auto& [name, tensor] : weights) {
      const std::string layer = std::string(ProbeBlend::kPrefix) + last.substr(0, last.rfind('.'));
      if (name == layer + ".weight" || name == layer + ".bias") ends.push_back(&tensor);
    }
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
