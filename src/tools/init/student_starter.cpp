#include "tools/init/student_starter.h"

#include <spdlog/spdlog.h>

#include "checkpoint/snapshot_store.h"
#include "config/keys.h"
#include "core/processor.h"
#include "core/text.h"
#include "dataset/unlabelled.h"
#include "device/device.h"
#include "infer/footprint.h"
#include "resolve/resolve.h"
#include "resolve/translate.h"
#include "tools/init/data_profile.h"

namespace trainer {
namespace {

struct Student {
  const char* name;
  /// The side of a square with as many pixels as the input.
  int side;
};

// From the quickest to the most accurate on ImageNet.
constexpr auto kStudents = std::to_array<Student>({{"mobilenetv3_small_100.lamb_in1k", 128},
                                                   {"mobilenetv3_large_100.ra_in1k", 128},
                                                   {"mobilenetv3_large_100.ra_in1k", 160},
                                                   {"mobilenetv3_large_100.ra_in1k", 192},
                                                   {"mobilenetv3_large_100.ra_in1k", 224},
                                                   {"resnet50.a1_in1k", 224}});

// In the teacher's shape, and a multiple of the students' last stride but one.
Size size_of(const Student& student, Size teacher) {
  const double scale =
      student.side / std::sqrt(static_cast<double>(teacher.width) * teacher.height);
  const auto side = [&](int own) {
    return 16 * static_cast<int>(std::max(std::lround(own * scale / 16), 2L));
  };
  return {side(teacher.width), side(teacher.height)};
}

double milliseconds_of(const Student& student, Size size, int64_t outputs) {
  const auto model = find_model(ModelSpec{.name = student.name}.architecture())
                         .build({.num_classes = outputs, .input = size});
  model->initialize(0);
  return footprint_of(*model, {kChannels, size.height, size.width}).milliseconds;
}

// The keys that say what the samples, their labels and their pixels are, and what is scored.
void add_teachers_data(ConfigFile& file, const Config& teacher) {
  for (const Key& key : all_keys()) {
    const bool describes_data =
        key.rule.has(Trait::kFindsLabels) || key.rule.has(Trait::kSetsPixels) ||
        matches_any(key.name,
                    {"data_loader.data_path", "data_loader.label_file", "data_loader.class_map",
                     "data_loader.exclude", "data_loader.corrections", "data_loader.holdout",
                     "data_loader.fold*", "data_loader.mapped_only", "data_loader.shrink_to",
                     "data_loader.exif_orientation", "data_loader.max_*", "eval.eval_metric",
                     "eval.normal_class", "eval.max_miss_rate"});
    if (describes_data && !teacher.has_default(key.name)) file.set(key, teacher);
  }
}

}  // namespace

ConfigFile student_config(const StudentOptions& options, const Config& given) {
  const fs::path folder = fs::absolute(options.teacher).lexically_normal();
  const Config teacher = load_config(folder);
  const fs::path weights = SnapshotStore(folder).best_file();
  if (!fs::exists(weights)) throw InputError("the teacher has no {}; train it first", weights);
  if (teacher.is_video())
    throw InputError("--teacher plans for images, and this one is for videos");
  const Resolved resolved = resolve(teacher, {Request::Job::kPredict});
  const Specs& specs = resolved.specs;
  const DataProfile data = profile_data(teacher);
  const int64_t images =
      data.images +
      (options.unlabelled.empty() ? 0 : std::ssize(list_unlabelled(options.unlabelled).paths));

  const auto model = load_trained(specs.model, specs.task, resolved.trained,
                                  {at::kCPU, at::MemoryFormat::Contiguous, {}});
  const double teachers = footprint_of(*model, specs.model.input.shape()).milliseconds;
  const double allowed = options.latency_ms > 0 ? options.latency_ms : teachers / 10;
  if (std::isnan(allowed)) throw InputError("the teacher cannot be timed; give --latency-ms");
  const Student* student = kStudents.data();
  for (const Student& one : kStudents) {
    const Size size = size_of(one, specs.model.input.size);
    const double milliseconds = milliseconds_of(one, size, data.outputs);
    spdlog::info("{} at {}x{} takes {:.3g} ms", one.name, size.height, size.width, milliseconds);
    if (!(milliseconds <= allowed)) {
      if (&one == student)
        spdlog::warn("no student takes under {:.3g} ms here, and this is the quickest", allowed);
      break;
    }
    student = &one;
  }
  const Size size = size_of(*student, specs.model.input.size);
  spdlog::info("Chose {} at {}x{}; the teacher takes {:.3g} ms", student->name, size.height,
               size.width, teachers);

  ConfigFile file;
  file.add_heading("A small model that learns from the run in distill.teacher_checkpoint.");
  file.set("task", teacher.task);
  file.set("seed", 1);
  file.set("amp", !select_device("auto", 0).is_cpu() || processor().has_bfloat16);
  add_teachers_data(file, teacher);
  file.set("data_loader.batch_size", std::min<int64_t>(images, 32));
  file.set("model.name", student->name);
  file.set("model.pretrained", true);
  if (size.width == size.height) {
    file.set("augmentation.img_size", size.width);
  } else {
    file.set("augmentation.input_size", {size.height, size.width}, "height and width");
  }
  add_augmentation(file, task_of(teacher).labels);
  if (task_of(teacher).labels == LabelKind::kClass) file.set("loss.smoothing", 0);
  const int64_t epochs = given.set_on_command_line("solver.epochs")
                             ? given.solver.epochs
                             : std::clamp<int64_t>(50'000 / images, 5, 40);
  add_solver(file, 0.001, epochs, 1);
  file.set("distill.teacher_checkpoint", weights.string());
  file.set("distill.keep_outputs", true, "the teacher sees each view of a picture once");
  // A view costs the teacher about three of the student's epochs, and a single one augments
  // nothing.
  if (task_of(teacher).labels != LabelKind::kNumbers)
    file.set("distill.views", epochs < 8 ? 0 : std::min<int64_t>(epochs / 4, 100),
             "augmented views of each picture; with 0, the teacher sees only the plain one");
  if (!options.unlabelled.empty())
    file.set("distill.unlabelled", fs::absolute(options.unlabelled).lexically_normal().string());
  file.set("distill.kd_alpha", 0.9);
  if (task_of(teacher).labels != LabelKind::kNumbers) file.set("distill.kd_temperature", 2);
  return file;
}

}  // namespace trainer
