#include "trainer/engine/teacher.h"

#include "models/layers/fusion.h"
#include "trainer/engine/options.h"
#include "trainer/engine/trained_model.h"

namespace trainer {
namespace {

Config teacher_config(const Config& student) {
  const Config::Distill& distill = student.distill;
  Config config;
  config.folder = student.folder;
  config.model.torchscript = distill.teacher_torchscript;
  config.model.initial_checkpoint = distill.teacher_checkpoint;
  config.model.pretrained =
      distill.teacher_checkpoint.empty() && distill.teacher_torchscript.empty();
  config.model.in_chans = student.model.in_chans;
  config.video = student.video;
  config.augmentation.img_size = student.augmentation.img_size;
  config.augmentation.input_size = student.augmentation.input_size;
  // Whatever its file says, it must take the student's images.
  for (const char* key : {"model.in_chans", "augmentation.img_size", "video.num_frames"})
    config.origins[key] = Config::kCommandLine;
  if (!distill.kd_model_name.empty()) {
    config.model.name = distill.kd_model_name;
    config.origins["model.name"] = student.locate("distill.kd_model_name");
  }
  return config;
}

at::Tensor per_channel(const std::array<double, 3>& values, bool grey) {
  const at::Tensor all = at::tensor(at::ArrayRef(values));
  return (grey ? all.mean() : all);
}

}  // namespace

Teacher::Teacher(const Config& student, const ClassNames& classes, const Runtime& runtime)
    : packed_(std::make_shared<InferenceWeights>()), chunks_(student.distill.teacher_step) {
  Config config = teacher_config(student);
  spdlog::info("The teacher:");
  try {
    const TrainedWeights trained = read_trained(config, {});
    model_ = load_trained(config, runtime, trained.weights);
    if (config.model.num_classes != student.model.num_classes) {
      throw InputError("it has {} classes and the student {}; fine-tune it on this data first",
                       config.model.num_classes, student.model.num_classes);
    }
    if (!trained.classes.empty() && trained.classes != classes)
      throw InputError("it was trained on other classes, or in another order");
  } catch (const InputError& error) {
    throw InputError("the teacher is unusable: {}", error.what());
  }

  const Normalization from = normalization(student);
  const Normalization to = normalization(config);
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
  return at::cat(parts);
}

}  // namespace trainer
