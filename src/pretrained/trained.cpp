#include "pretrained/trained.h"

#include "models/probe_blend.h"
#include "pretrained/model_source.h"

namespace trainer {

TrainedWeights open_trained(const fs::path& file, std::optional<bool> ema,
                            const std::string& model_key) {
  const Snapshot snapshot = load_snapshot(file, model_key);
  TrainedWeights trained{choose_weights(file, snapshot, ema)};
  if (!snapshot.from_trainer) {
    CardOutputs card = outputs_beside(file);
    return {std::move(trained.weights), {},
            std::move(card.task),       std::move(card.classes),
            std::move(card.scale),      std::move(card.decoding)};
  }
  trained.model = snapshot.state.model;
  trained.classes = snapshot.state.classes;
  trained.validation_fingerprint = snapshot.state.validation_fingerprint;
  if (ema.value_or(snapshot.prefers_ema()) == snapshot.prefers_ema())
    trained.calibration = snapshot.calibration;
  try {
    trained.task =
        TaskSpec::from(snapshot.state.task, trained.classes, ema.value_or(snapshot.prefers_ema()));
    trained.scale = trained.task->scale;
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", file, error.what());
  }
  return trained;
}

std::shared_ptr<Classifier> load_trained(const ModelSpec& spec, const TaskSpec& task,
                                         const TrainedWeights& trained,
                                         const Placement& placement) {
  std::shared_ptr<Classifier> model = build_model(spec, placement);
  model->eval();
  const FileWeights& weights = trained.weights;
  if (weights.file.empty()) return model;
  StateDict fitted = fit_weights(spec, weights, *model, Head::kMustFit);
  fitted.insert(fitted.end(), weights.probe.begin(), weights.probe.end());
  // Standardised outputs keep their digits under mixed precision.
  if (!rescale_head(spec, *model, fitted, trained.scale, task.scale))
    throw InputError("cannot use {}: the model's head is not the one that was exported",
                     weights.file);
  const StateDict probe = ProbeBlend::take_from(fitted);
  copy_state(fitted, model->state_dict(), weights.file.string());
  try {
    model->blend = ProbeBlend::of(*model, probe, spec, placement);
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", weights.file, error.what());
  }
  return model;
}

std::shared_ptr<Classifier> load_backbone(const ModelSpec& spec, const FileWeights& weights,
                                          const Placement& placement) {
  std::shared_ptr<Classifier> model = build_model(spec, placement);
  if (!weights.file.empty())
    copy_state(fit_weights(spec, weights, *model, Head::kMayBeNew), model->state_dict(),
               weights.file.string());
  return model;
}

std::shared_ptr<Classifier> load_initial_backbone(const ModelSpec& spec,
                                                  const Placement& placement) {
  const fs::path file = initial_weights_file(spec.weights);
  return load_backbone(
      spec, file.empty() ? FileWeights{} : open_trained(file, {}, spec.weights.model_key).weights,
      placement);
}

}  // namespace trainer
