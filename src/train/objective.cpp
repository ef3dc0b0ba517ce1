#include "train/objective.h"

#include <spdlog/spdlog.h>

#include "infer/predictor.h"
#include "models/layers/fusion.h"

namespace trainer {
namespace {

class LabelLoss final : public Objective {
 public:
  LabelLoss(std::unique_ptr<FrozenTrunk> trunk, double noise)
      : trunk_(std::move(trunk)), noise_(noise) {}

  LossAndLogits compute(Classifier& model, const Task& task, const Batch& batch) const override {
    const at::Tensor logits =
        trunk_ ? trunk_->forward(batch.images, noise_) : model.forward(batch.images);
    return {task.loss(logits, batch.targets, batch.targets.teacher_outputs), logits};
  }

  FrozenTrunk* trunk() const override { return trunk_.get(); }

 private:
  std::unique_ptr<FrozenTrunk> trunk_;
  double noise_;
};

at::Tensor per_channel(const std::array<double, 3>& values, bool grey) {
  const at::Tensor all = at::tensor(at::ArrayRef(values));
  return grey ? all.mean() : all;
}

// The teacher sees the student's images, mixed and erased as they are, under its own mean and
// deviation.
class Distillation final : public Objective {
 public:
  Distillation(const TeacherSpec& spec, const InputSpec& student, const Runtime& runtime)
      : teacher_(spec.model, spec.task,
                 spec.file.empty() ? TrainedWeights{} : open_trained(spec.file, {}, ""), runtime),
        packed_(teacher_.model()),
        chunks_(spec.chunks) {
    if (!spec.outputs.empty()) chosen_outputs_ = at::tensor(spec.outputs).to(runtime.device);
    const Normalization from = student.normalization();
    const Normalization to = teacher_.input().normalization();
    if (from.mean == to.mean && from.std == to.std) return;
    const at::Tensor deviation = per_channel(to.std, to.grey);
    scale_ = (per_channel(from.std, to.grey) / deviation).to(runtime.device, at::kFloat);
    shift_ = ((per_channel(from.mean, to.grey) - per_channel(to.mean, to.grey)) / deviation)
                 .to(runtime.device, at::kFloat);
  }

  LossAndLogits compute(Classifier& model, const Task& task, const Batch& batch) const override {
    // The teacher runs first, so that its activations are gone before the student's are kept.
    const at::Tensor targets = teacher_outputs(batch.images);
    const at::Tensor logits = model.forward(batch.images);
    return {task.loss(logits, batch.targets, targets), logits};
  }

 private:
  at::Tensor teacher_outputs(const at::Tensor& images) const {
    const at::NoGradGuard no_grad;
    std::vector<at::Tensor> parts = images.chunk(chunks_);
    for (at::Tensor& part : parts) {
      if (scale_.defined()) part = (part.movedim(1, -1) * scale_ + shift_).movedim(-1, 1);
      part = teacher_.outputs(part, at::kDouble);
    }
    const at::Tensor outputs = at::cat(parts);
    return chosen_outputs_.defined() ? outputs.index_select(1, chosen_outputs_) : outputs;
  }

  Predictor teacher_;
  InferenceWeights packed_;
  int chunks_;
  /// These convert the student's normalisation to the teacher's; undefined if the two are equal.
  at::Tensor scale_;
  at::Tensor shift_;
  /// Selects the student's classes from the teacher's outputs; undefined if they already match.
  at::Tensor chosen_outputs_;
};

}  // namespace

std::unique_ptr<Objective> make_objective(const SolverSpec& solver, const ModelSpec& spec,
                                          Classifier& model, const Runtime& runtime) {
  if (!solver.teacher || solver.teacher->own_view) {
    const int64_t kept_bytes =
        solver.has_few_views ? FrozenTrunk::kMaxKeptBytes / runtime.group.size() : 0;
    return std::make_unique<LabelLoss>(spec.last_blocks > 0 && !spec.checkpointing
                                           ? FrozenTrunk::of(model, spec.input.shape(), kept_bytes)
                                           : nullptr,
                                       spec.trunk_noise);
  }
  spdlog::info("The teacher:");
  try {
    return std::make_unique<Distillation>(*solver.teacher, spec.input, runtime);
  } catch (const InputError& error) {
    throw InputError("the teacher is unusable: {}", error.what());
  }
}

}  // namespace trainer
