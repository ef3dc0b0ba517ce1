#include "infer/predictor.h"

#include <spdlog/spdlog.h>

#include "infer/result_queue.h"
#include "models/probe_blend.h"
#include "pretrained/weights.h"
#include "runtime/loaders.h"

namespace trainer {

Predictor::Predictor(const ModelSpec& spec, const TaskSpec& task, const TrainedWeights& trained,
                     const Runtime& runtime, Head head)
    : runtime_(runtime),
      model_(head == Head::kMustFit ? load_trained(spec, task, trained, runtime.placement())
                                    : load_backbone(spec, trained.weights, runtime.placement())),
      input_(spec.input),
      task_(make_task(task)),
      file_(trained.weights.file) {
  if (trained.overruled_key.empty()) {
    calibration_ = Calibration::from(trained.calibration);
  } else if (!trained.calibration.empty()) {
    spdlog::warn("the snapshot's calibration is left out, as it is for another {}",
                 trained.overruled_key);
  }
  if (task.scale.mean.empty()) return;
  output_deviation_ = at::tensor(task.scale.deviation).to(runtime.device);
  output_mean_ = at::tensor(task.scale.mean).to(runtime.device);
}

at::Tensor Predictor::outputs(const at::Tensor& images, at::ScalarType units_type) const {
  return in_units(answer(*model_, images), units_type);
}

std::optional<Backbone> Predictor::backbone() const {
  if (!calibration_.centres.defined()) return std::nullopt;
  return Backbone::if_any(*model_, input_.shape(), calibration_.last_blocks);
}

at::Tensor Predictor::in_units(const at::Tensor& logits, at::ScalarType units_type) const {
  if (!output_mean_.defined()) return logits;
  return logits * output_deviation_.to(units_type) + output_mean_.to(units_type);
}

std::vector<Unreadable> Predictor::predict(Loader& loader, const Report& report) const {
  const Calibration& trust = calibration_;
  if (!forward_) forward_ = std::make_unique<ForwardPass>(*model_, runtime_, backbone());
  const int64_t width = forward_->feature_width();
  ResultQueue results(runtime_.device, [&](const HostBatch& batch, const at::Tensor& rows) {
    const at::Tensor logits = rows.slice(1, 0, rows.size(1) - width);
    const at::Tensor numbers = unscale(logits, task_->spec().scale).contiguous();
    if (!numbers.isfinite().all().item<bool>())
      throw Error("the weights in {} give logits that are not finite", file_);

    report(batch, {logits, numbers, trust.temperature ? trust.confidence(logits) : at::Tensor(),
                   width > 0 ? trust.is_unknown(rows.slice(1, -width)) : at::Tensor(),
                   trust.operating_point ? trust.operating_point->flags(logits) : at::Tensor()});
  });

  const Dataset& dataset = loader.dataset();
  Loader::Stream stream =
      loader.stream(evaluation_plans(dataset.size(), {evaluation_batch(runtime_, dataset)}));
  std::vector<Unreadable> unreadable;
  while (const std::optional<HostBatch> batch = stream.next()) {
    std::ranges::copy(batch->unreadable, std::back_inserter(unreadable));
    if (batch->size() > 0)
      results.push(*batch, (*forward_)(runtime_.upload(*batch, runtime_.input_dtype)).rows(*task_));
  }
  results.flush();
  return unreadable;
}

}  // namespace trainer
