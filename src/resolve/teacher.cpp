#include "resolve/teacher.h"

#include <spdlog/spdlog.h>

#include "config/keys.h"
#include "config/model_keys.h"
#include "pretrained/model_source.h"
#include "pretrained/trained.h"
#include "pretrained/weights.h"
#include "resolve/translate.h"

namespace trainer {
namespace {

// The stored values are read as keys are, and so are checked as the user's would be.
ModelSpec stored_spec(const Json& stored) {
  Config keys;
  inherit(keys, stored);
  ModelSpec spec = model_spec(keys);
  spec.origins = {};
  return spec;
}

std::string describe_augmentation(const Config& config, const InputSpec& input) {
  Json described = input.preprocessing();
  for (const Key& key : all_keys()) {
    if (key.name.starts_with("augmentation.")) described[key.name] = key.get(config);
  }
  return described.dump();
}

TeacherSpec find_teacher(const Config& config, const ModelSpec& student) {
  const Config::Distill& keys = config.distill;
  fs::path file = weights_in(keys.teacher_checkpoint);
  TrainedWeights trained = file.empty() ? TrainedWeights{} : open_trained(file, {}, "");
  ModelSpec asked{.name = keys.kd_model_name};
  asked.options.video = student.options.video;
  if (!trained.model.is_null()) {
    if (trained.model.value("scripted", false) && keys.teacher_torchscript.empty())
      throw InputError(
          "its snapshot is of a scripted model; name that in distill.teacher_torchscript");
    asked = stored_spec(trained.model);
    if (!keys.kd_model_name.empty() && keys.kd_model_name != asked.name)
      spdlog::warn("the teacher's snapshot is of {}, not of {}", asked.name, keys.kd_model_name);
  }
  asked.script = keys.teacher_torchscript;
  asked.weights = {.pretrained = file.empty() && asked.script.empty(), .pretrained_path = file};
  if (!config.keeps_teacher_outputs()) {
    // Whatever its file says, it must take the student's images.
    asked.input.channels = student.input.channels;
    const int side = keys.teacher_input_image_size;
    asked.input.size = side > 0 ? Size{side, side} : student.input.size;
    asked.input.frames = student.input.frames;
    asked.first_size = student.first_size;
  }

  ModelSpec model = complete_model(std::move(asked));
  if (file.empty()) {
    file = initial_weights_file(model.weights);
    if (!file.empty()) trained = open_trained(file, {}, "");
  }
  require_finite(trained.weights.tensors, file);
  if (model.options.num_classes == 0)
    model.options.num_classes = count_outputs(model, trained.weights.tensors);
  return {std::move(model), trained.task.value_or(TaskSpec{.name = "", .classes = trained.classes}),
          file, keys.teacher_step};
}

}  // namespace

TeacherSpec resolve_teacher(const Config& keys, const ModelSpec& student, const TaskSpec& task) {
  const char* key = keys.distill.keep_outputs ? "distill.keep_outputs" : "distill.unlabelled";
  const LoaderSpec loading = loader_spec(keys, student.input);
  if (loading.collate.keyed.count > 0 && (loading.repeats > 1 || student.first_size))
    keys.refuse("distill.views", "aug_repeats and progressive_size need new views; set it to 0");
  if (keys.keeps_teacher_outputs() && loading.collate.mix.on())
    keys.refuse(key, "kept outputs do not hold for mixed images; turn mixup and cutmix off");
  if (keys.keeps_teacher_outputs() && keys.finetune.probe != Probe::kUnset)
    keys.refuse(key, "a probe learns from labels alone; take finetune.probe out");
  for (const char* other : {"distill.teacher_feature_weight", "distill.teacher_input_image_size"}) {
    if (keys.keeps_teacher_outputs() && !keys.has_default(other))
      keys.refuse(other, "it needs a teacher that sees every batch; take {} out", key);
  }
  const Config::Distill& distill = keys.distill;
  if (distill.teacher_input_image_size > 0 &&
      (student.first_size || student.input.size.width != student.input.size.height))
    keys.refuse("distill.teacher_input_image_size",
                "the student's input must be a square of one size");
  try {
    TeacherSpec teacher = find_teacher(keys, student);
    teacher.maps = {distill.teacher_feature_weight, distill.target_downsample_ratio,
                    !distill.ts_proj_no_bn, !distill.ts_proj_no_relu, distill.ts_clip};
    const bool knows_task = !teacher.task.name.empty();
    if (knows_task && teacher.task.name != task.name)
      throw InputError("it was trained for {}, not for {}", teacher.task.name, task.name);
    const ClassNames& classes = teacher.task.classes;
    const int64_t outputs = teacher.model.options.num_classes;
    const std::vector<int64_t> named = indices_by_name(task.classes, classes);
    const auto unknown = std::ranges::find(named, -1);
    if (unknown == named.end() && classes != task.classes &&
        std::ssize(named) == student.options.num_classes && std::ssize(classes) <= outputs) {
      spdlog::info("The teacher's outputs are taken by their classes' names");
      teacher.outputs = named;
    } else if (outputs != student.options.num_classes) {
      throw InputError("it has {} classes and the student {}; fine-tune it on this data first",
                       outputs, student.options.num_classes);
    } else if (!classes.empty() && unknown != named.end()) {
      // Another program's card may have other words for all of the same classes.
      if (knows_task || std::ranges::max(named) >= 0)
        throw InputError("it was trained on other classes, and lacks '{}'",
                         task.classes[unknown - named.begin()]);
      spdlog::warn(
          "the teacher's classes have other names, such as '{}', and are taken in their order",
          classes[0]);
    }
    if (!knows_task) teacher.task.name = TaskSpec{}.name;  // its outputs are plain logits
    if (keys.keeps_teacher_outputs()) teacher.own_view = loader_spec({}, teacher.model.input).eval;
    teacher.augmentation = describe_augmentation(keys, student.input);
    teacher.unlabelled = keys.distill.unlabelled;
    return teacher;
  } catch (const InputError& error) {
    throw InputError("the teacher is unusable: {}", error.what());
  }
}

}  // namespace trainer
