#include <spdlog/spdlog.h>

#include "core/faults.h"
#include "core/log.h"
#include "infer/footprint.h"
#include "train/rank_0.h"
#include "train/stages.h"

namespace trainer {
namespace {

Json describe_side(const char* title, const ModelSpec& spec, const TaskSpec& task,
                   const fs::path& file, ScoreKind kind, double score) {
  const auto model = [&] {
    const QuietLog quiet;  // both have been described
    return load_trained(spec, task, file.empty() ? TrainedWeights{} : open_trained(file, {}, ""),
                        {at::kCPU, at::MemoryFormat::Contiguous, {}});
  }();
  const auto [milliseconds, megabytes] = footprint_of(*model, spec.input.shape());
  spdlog::info("{}, {}: {} {}, {:.3g} ms on one thread, {:.3g} MB", title, spec.name, kind.title,
               kind.format(score), milliseconds, megabytes);
  return {{"model", spec.name},
          {"score", score},
          {"milliseconds", milliseconds},
          {"megabytes", megabytes}};
}

}  // namespace

void teacher_stage(Run& run) {
  const Specs& specs = run.specs();
  const std::optional<TeacherSpec>& teacher = specs.solver.teacher;
  const BestModel& best = run.state.best;
  if (!teacher || !teacher->own_view || best.epoch < 0) return;
  const ScoreKind kind = kind_of_score(name_of(specs.run.metric));
  const double score = best.evaluation.scores[kind.name];
  const std::string made_from =
      Fingerprint(best.epoch, score, run.lessons.teacher_score, teacher->model.name, kind.name)
          .text();
  const fs::path file = run.result("distill.json");
  if (run.has_current(file, made_from)) return;
  on_rank_0(run.evaluator(), [&](const std::function<void()>& /*tick*/) {
    const Json sides{
        {"teacher", describe_side("The teacher", teacher->model, teacher->task, teacher->file, kind,
                                  run.lessons.teacher_score)},
        {"student", describe_side("The student", specs.model, run.learner.task().spec(),
                                  run.store.best_file(), kind, score)},
        {"metric", kind.name},
        {"epoch", best.epoch},
        {"made_from", made_from}};
    write_if_possible("distill.json", [&] { write_atomically(file, sides.dump(2) + '\n'); });
  });
}

}  // namespace trainer
