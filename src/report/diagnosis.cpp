#include "report/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace trainer {
namespace {

using Epochs = std::vector<const EpochRecord*>;

std::optional<Diagnosis> overfitting(const Epochs& epochs) {
  constexpr double kLeastRise = 1.1;
  const auto lowest = std::ranges::min_element(epochs, {}, [](auto* e) { return e->eval.loss; });
  // Two epochs, as one may be bad by chance.
  if (epochs.end() - lowest < 3) return std::nullopt;
  const EpochRecord& then = **lowest;
  const EpochRecord& last = *epochs.back();
  if (std::min(last.eval.loss, epochs.end()[-2]->eval.loss) < kLeastRise * then.eval.loss ||
      !(last.train.mean_loss() < then.train.mean_loss()))
    return std::nullopt;
  return Diagnosis{
      fmt::format("The run overfits: since epoch {} the training loss has fallen, but the "
                  "validation loss has risen from {:.3g} to {:.3g}.",
                  then.epoch + 1, then.eval.loss, last.eval.loss),
      "More data helps most. Otherwise add augmentation (augmentation.aa, augmentation.mixup), "
      "model.drop_path or solver.weight_decay, or train for fewer epochs."};
}

// Describes the gain if it is large. As the learning rate decays, the loss may level off before the
// score does.
std::optional<std::string> gain_between(const Scores& then, const Scores& last) {
  constexpr double kLeastLossFall = 0.02;
  constexpr double kLeastScoreGain = 0.05;
  if (last.loss >= then.loss) return std::nullopt;
  if (then.loss - last.loss >= kLeastLossFall * then.loss)
    return fmt::format("loss fell from {:.3g} to {:.3g}", then.loss, last.loss);
  const std::string name = last.all().front().first;
  const ScoreKind kind = kind_of_score(name);
  const double gain = kind.lower_is_better ? then[name] - last[name] : last[name] - then[name];
  if (!(gain > kLeastScoreGain * std::abs(then[name]))) return std::nullopt;
  return fmt::format("{} went from {} to {}", kind.title, kind.format(then[name]),
                     kind.format(last[name]));
}

std::optional<Diagnosis> still_improving(const Epochs& epochs, const BestModel& best) {
  if (epochs.size() < 2) return std::nullopt;
  const EpochRecord& then = *epochs.end()[-1 - std::max<ptrdiff_t>(std::ssize(epochs) / 5, 1)];
  const EpochRecord& last = *epochs.back();
  const std::optional<std::string> gain = gain_between(then.eval, last.eval);
  if (best.epoch <= then.epoch || !gain) return std::nullopt;
  return Diagnosis{
      fmt::format("The model was still improving: from epoch {} to epoch {}, the validation {}.",
                  then.epoch + 1, last.epoch + 1, *gain),
      "If the run has ended, raise solver.epochs and run the same command."};
}

std::optional<Diagnosis> bound_by_data(std::span<const EpochRecord> history) {
  constexpr double kMaxWait = 0.2;
  double waiting = 0;
  double training = 0;
  for (const EpochRecord& record : history) {
    waiting += record.train.data_wait_seconds;
    training += record.train.seconds;
  }
  if (waiting <= kMaxWait * training) return std::nullopt;
  return Diagnosis{
      fmt::format("The run is bound by data: it waited for the loader {:.0f}% of the time.",
                  100 * waiting / training),
      "Set data_loader.cache, raise data_loader.workers, or store smaller pictures. The command "
      "trainer bench loader times the loader alone."};
}

}  // namespace

std::vector<Diagnosis> diagnose(std::span<const EpochRecord> history, const BestModel& best) {
  Epochs scored;
  for (const EpochRecord& record : history) {
    if (record.eval.samples > 0 && std::isfinite(record.eval.loss)) scored.push_back(&record);
  }
  std::optional<Diagnosis> curves = overfitting(scored);
  if (!curves) curves = still_improving(scored, best);
  std::vector<Diagnosis> all;
  for (const std::optional<Diagnosis>& one : {curves, bound_by_data(history)}) {
    if (one) all.push_back(*one);
  }
  return all;
}

}  // namespace trainer
