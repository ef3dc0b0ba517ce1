#include "trainer/train/teacher.h"

#include <spdlog/spdlog.h>

#include "models/layers/fusion.h"
#include "setup/trained.h"

namespace trainer {
namespace {

at::Tensor per_channel(const std::array<double, 3>& values, bool grey) {
  const at::Tensor all = at::tensor(at::ArrayRef(values));
  return (grey ? all.mean() : all);
}

}  // namespace

Teacher::Teacher(const TeacherSpec& spec, const InputSpec& student, const Runtime& runtime)
    : packed_(std::make_shared<InferenceWeights>()), chunks_(spec.chunks) {
  spdlog::info("The teacher:");
  try {
    model_ = load_trained(spec.model, spec.task,
                          spec.file.empty() ? Trained{} : open_trained(spec.file, {}, ""), runtime);
  } catch (const InputError& error) {
    throw InputError("the teacher is unusable: {}", error.what());
  }
  if (const OutputScale& scale = spec.task.scale; !scale.mean.empty()) {
    output_deviation_ = at::tensor(scale.deviation).to(runtime.device);
    output_mean_ = at::tensor(scale.mean).to(runtime.device);
  }
  if (!spec.outputs.empty()) chosen_outputs_ = at::tensor(spec.outputs).to(runtime.device);

  const Normalization from = student.normalization();
  const Normalization to = spec.model.input.normalization();
  if (from.mean == to.mean && from.std == to.std) return;
  const at::Tensor deviation = per_channel(to.std, to.grey);
  scale_ = (per_channel(from.std, to.grey) / deviation).to(runtime.device, at::kFloat);
  shift_ = ((per_channel(from.mean, to.grey) - per_channel(to.mean, to.grey)) / deviation)
               .to(runtime.device, at::kFloat);
}

at::Tensor Teacher::logits(const at::Tensor& images) const {
  const at::NoGradGuard no_grad;
  const InferenceWeights::InUse in_use(*packed_);
  std::vector<at::Tensor> parts;
  for (const at::Tensor& chunk : images.chunk(chunks_)) {
    parts.push_back(model_->forward(
        scale_.defined() ? (chunk.movedim(1, -1) * scale_ + shift_).movedim(-1, 1) : chunk));
  }
  at::Tensor outputs = at::cat(parts);
  if (output_mean_.defined()) outputs = outputs * output_deviation_ + output_mean_;
  return chosen_outputs_.defined() ? outputs.index_select(1, chosen_outputs_) : outputs;
}

}  // namespace trainer
