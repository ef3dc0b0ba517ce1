#include "setup/gpu_paths.h"
#include "setup/trained.h"
#include "setup/translate.h"
#include "trainer/compat/engine.h"

namespace trainer {
namespace {

TeacherSpec teacher_of(const Config& student, const ClassNames& classes) {
  return resolve_teacher(student.distill, model_spec(student), {student.task, classes});
}

SolverSpec taught_solver(const Config& config, const ClassNames& classes) {
  SolverSpec solver = solver_spec(config);
  if (config.has_teacher()) solver.teacher = teacher_of(config, classes);
  return solver;
}

}  // namespace

Runtime::Runtime(Config& config, const Launch& launch)
    : Runtime(compute_spec(config), input_spec(config), launch) {
  record(config, chosen());
}

Teacher::Teacher(const Config& student, const ClassNames& classes, const Runtime& runtime)
    : Teacher(teacher_of(student, classes), input_spec(student), runtime) {}

Learner::Learner(const Config& config, const Runtime& runtime, const ClassNames& classes)
    : Learner(model_spec(config), {config.task, classes}, taught_solver(config, classes), runtime) {
}

void Learner::record_updates(const Config& config, Recorder recorder) {
  if (!recording_obstacle(config, runtime_.group.size())) record_updates(std::move(recorder));
}

void drop_faulty_paths(Config& config, at::Device device) {
  ComputeSpec compute = compute_spec(config);
  drop_faulty_paths(compute, device);
  record(config, compute);
}

std::optional<std::string> recording_obstacle(const Config& config, int ranks) {
  return solver_spec(config).recording_obstacle(ranks);
}

bool is_swa_epoch(const Config& config, int epoch) { return run_spec(config).is_swa_epoch(epoch); }

}  // namespace trainer
