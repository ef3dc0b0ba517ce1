#include "train/divergence.h"

#include "core/text.h"
#include "train/step_meter.h"

namespace trainer {

void throw_diverged(std::string_view symptom) {
  throw DivergedError(
      "training has diverged: {}. Lower solver.lr, warm up for longer or set solver.clip_grad",
      symptom);
}

std::string way_back_from_divergence(const RunState& state, const fs::path& best_file) {
  const fs::path folder = best_file.parent_path();
  if (!fs::exists(folder)) return "There is no snapshot yet, so the run then starts afresh";
  const bool has_learnt =
      state.best.epoch >= 0 && state.best.evaluation.scores.loss < state.history.at(0).eval.loss;
  return fmt::format(
      "The snapshots are finite, and are kept, but the newest may be past saving. So {}start "
      "afresh with --restart",
      has_learnt ? fmt::format("go back to epoch {} with {}, or ", state.best.epoch + 1,
                               shell_word("model.resume=" + best_file.string()))
                 : "");
}

}  // namespace trainer
