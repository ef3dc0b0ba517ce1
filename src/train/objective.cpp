#include "train/objective.h"

#include <spdlog/spdlog.h>

#include "infer/predictor.h"
#include "models/layers/fusion.h"
#include "train/map_loss.h"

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

// The teacher sees the student's images, mixed and erased as they are, at its own size and under
// its own mean and deviation.
class Distillation final : public Objective {
 public:
  Distillation(const TeacherSpec& spec, const InputSpec& student, const Runtime& runtime)
      : teacher_(spec.model, spec.task,
                 spec.file.empty() ? TrainedWeights{} : open_trained(spec.file, {}, ""), runtime),
        packed_(teacher_.model()),
        chunks_(spec.chunks),
        first_stride_(spec.maps.weight > 0 ? spec.maps.first_stride : 0) {
    if (spec.model.input.size != student.size) student_size_ = student.size;
    if (!spec.outputs.empty()) chosen_outputs_ = at::tensor(spec.outputs).to(runtime.device);
    const Normalization from = student.normalization();
    const Normalization to = teacher_.input().normalization();
    if (from.mean == to.mean && from.std == to.std) return;
    const at::Tensor deviation = per_channel(to.std, to.grey);
    scale_ = (per_channel(from.std, to.grey) / deviation).to(runtime.device, at::kFloat);
    shift_ = ((per_channel(from.mean, to.grey) - per_channel(to.mean, to.grey)) / deviation)
                 .to(runtime.device, at::kFloat);
  }

  /// Runs both models once, for the channels of their maps.
  void add_map_loss(const MapLossSpec& spec, Classifier& model, const ModelSpec& student,
                    const Runtime& runtime) {
    const at::NoGradGuard no_grad;
    const at::Tensor image =
        at::zeros(student.input.shape(), runtime.device).unsqueeze(0).contiguous(runtime.format);
    model.eval();
    const Maps maps = maps_from(first_stride_, model.forward_stages(image), image);
    model.train();
    map_loss_.emplace(spec, maps, teach(image).maps, student.seed);
  }

  LossAndLogits compute(Classifier& model, const Task& task, const Batch& batch) const override {
    // The teacher runs first, so that its activations are gone before the student's are kept.
    const Taught taught = teach(batch.images);
    const at::Tensor images = model_input(batch.images);
    if (!map_loss_) {
      const at::Tensor logits = model.forward(images);
      return {task.loss(logits, batch.targets, taught.outputs), logits};
    }
    const StageOutputs own = model.forward_stages(images);
    const at::Tensor logits = model.forward_head(own.features);
    return {task.loss(logits, batch.targets, taught.outputs) +
                (*map_loss_)(maps_from(first_stride_, own, images), taught.maps),
            logits};
  }

  StateDict parameters() const override {
    return map_loss_ ? map_loss_->parameters() : StateDict{};
  }

  at::Tensor model_input(const at::Tensor& images) const override {
    return student_size_ ? resized_to(images, {student_size_->height, student_size_->width})
                         : images;
  }

 private:
  struct Taught {
    at::Tensor outputs;
    Maps maps{};
  };

  Taught teach_chunk(at::Tensor images) const {
    const Size size = teacher_.input().size;
    if (student_size_) images = resized_to(images, {size.height, size.width});
    if (scale_.defined()) images = (images.movedim(1, -1) * scale_ + shift_).movedim(-1, 1);
    if (first_stride_ == 0) return {teacher_.outputs(images, at::kDouble)};
    Classifier& model = teacher_.model();
    const StageOutputs stages = model.forward_stages(images);
    return {model.blend ? teacher_.outputs(images, at::kDouble)
                        : teacher_.in_units(model.forward_head(stages.features), at::kDouble),
            maps_from(first_stride_, stages, images)};
  }

  Taught teach(const at::Tensor& images) const {
    const at::NoGradGuard no_grad;
    std::vector<at::Tensor> outputs;
    std::vector<Maps> parts;
    for (const at::Tensor& chunk : images.chunk(chunks_)) {
      const Taught one = teach_chunk(chunk);
      outputs.push_back(one.outputs);
      parts.resize(one.maps.size());
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(one.maps[i]);
    }
    Taught all{at::cat(outputs)};
    if (chosen_outputs_.defined()) all.outputs = all.outputs.index_select(1, chosen_outputs_);
    for (const Maps& chunks : parts) all.maps.push_back(at::cat(chunks));
    return all;
  }

  Predictor teacher_;
  InferenceWeights packed_;
  int chunks_;
  /// 0 unless maps are compared.
  int first_stride_;
  std::optional<MapLoss> map_loss_;
  /// Set if the teacher's differs. The images then come at the larger of the two.
  std::optional<Size> student_size_;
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
  std::unique_ptr<Distillation> distillation;
  try {
    distillation = std::make_unique<Distillation>(*solver.teacher, spec.input, runtime);
  } catch (const InputError& error) {
    throw InputError("the teacher is unusable: {}", error.what());
  }
  if (const MapLossSpec& maps = solver.teacher->maps; maps.weight > 0) {
    solver.origins.blaming("distill.teacher_feature_weight",
                           [&] { distillation->add_map_loss(maps, model, spec, runtime); });
  }
  return distillation;
}

}  // namespace trainer
