// The classification task, in which each sample has one class.

#include <fmt/format.h>
#include "task/guesses.h"
#include "task/intervals.h"
#include "task/reliability.h"
#include "task/statistics.h"

namespace trainer {
namespace {

// The rows of a digest.
enum Row : uint8_t { kLoss, kTop1, kTop5, kGuess, kConfidence, kLogits };

Guess guess_at(const Scored& scored, int64_t sample) {
  return {static_cast<int64_t>(Scored::row<float>(scored.digests, kGuess)[sample]),
          Scored::row<float>(scored.digests, kConfidence)[sample]};
}

class Classification final : public Task {
 public:
  Classification(TaskSpec spec, const LossSpec& loss, at::Device device)
      : Task(std::move(spec)), criterion_(loss.criterion, device) {}

  at::Tensor loss(const at::Tensor& logits, const Targets& targets,
                  const at::Tensor& teacher_outputs) const override {
    return criterion_(logits, targets, teacher_outputs);
  }

  std::vector<std::string> training_score_names() const override { return {"top1", "top5"}; }

  at::Tensor training_scores(const at::Tensor& logits, const Targets& targets) const override {
    const at::Tensor ranks = (logits >= logits.gather(1, targets.labels.unsqueeze(1))).sum(1);
    at::Tensor shares = at::stack({ranks <= 1, ranks <= 5}).to(at::kFloat).mean(1).mul_(100);
    if (!targets.own_shares.defined()) return shares;
    return shares.masked_fill_((targets.own_shares < 1).any(), NAN);
  }

  // A video's views give the logarithm of their mean softmax.
  at::Tensor merge_views(const at::Tensor& logits, bool video) const override {
    return video ? logits.log_softmax(2).logsumexp(0) - std::log(logits.size(0)) : logits.mean(0);
  }

  at::Tensor digest(const at::Tensor& logits, const at::Tensor& labels, bool whole) const override {
    const at::Tensor top = std::get<1>(logits.topk(std::min<int64_t>(5, logits.size(1)), 1));
    // NaN logits have an order too, but name no class.
    const at::Tensor hits =
        (top.eq(labels.unsqueeze(1)) & ~logits.isnan().any(1, true)).to(at::kFloat);
    const at::Tensor facts = at::stack(
        {at::cross_entropy_loss(logits, labels, {}, at::Reduction::None), hits.select(1, 0),
         hits.sum(1), top.select(1, 0).to(at::kFloat), logits.softmax(1).amax(1)},
        1);
    return whole ? at::cat({facts, logits}, 1) : facts;
  }

  double score(std::string_view name, const Scored& scored) const override {
    const auto count = static_cast<double>(scored.samples.size());
    if (name == "loss") return sum_of(kLoss, scored) / count;
    if (name == "top1") return 100 * sum_of(kTop1, scored) / count;
    if (name == "top5") return 100 * sum_of(kTop5, scored) / count;
    if (name == "ece") return uncalibrated_error(scored);
    return mean_of_defined(values_by_class(name, scored));
  }

  std::vector<ClassScore> class_scores(std::string_view name, const Scored& scored) const override {
    std::vector<ClassScore> classes;
    for (const double value : values_by_class(name, scored)) classes.push_back({value, {}});
    const auto labels = Scored::row<int64_t>(scored.targets, 0);
    for (const int64_t i : scored.samples) {
      if (labels[i] < std::ssize(classes)) classes[labels[i]].samples.push_back(i);
    }
    return classes;
  }

  std::array<double, 2> interval(std::string_view name, double value,
                                 const Scored& scored) const override {
    if (name.starts_with("top")) {
      const auto hits = Scored::row<float>(scored.digests, name == "top1" ? kTop1 : kTop5);
      return share_of(scored.samples, scored.groups, [&](int64_t i) { return hits[i] > 0; })
          .interval;
    }
    if (name == "auroc") return Task::interval(name, value, scored);
    Scored facts = scored;  // fewer values allow more resamples
    facts.digests = scored.digests.narrow(0, 0, kLogits);
    return Task::interval(name, value, facts);
  }

  void detail(const Scored& scored, Evaluation& counts) const override {
    const auto labels = Scored::row<int64_t>(scored.targets, 0);
    const auto guesses = Scored::row<float>(scored.digests, kGuess);
    const auto hits = Scored::row<float>(scored.digests, kTop1);
    const size_t classes =
        std::max({spec().classes.size(), static_cast<size_t>(std::ranges::max(labels)) + 1,
                  static_cast<size_t>(std::ranges::max(guesses)) + 1});
    counts.actual = counts.predicted = counts.correct = std::vector<int64_t>(classes);
    for (const int64_t i : scored.samples) {
      ++counts.actual[labels[i]];
      ++counts.predicted[static_cast<size_t>(guesses[i])];
      if (hits[i] > 0) ++counts.correct[labels[i]];
    }
  }

  Json review(const Scored& scored, size_t mistakes) const override {
    const auto labels = Scored::row<int64_t>(scored.targets, 0);
    const auto hits = Scored::row<float>(scored.digests, kTop1);
    Json review =
        review_guesses(guesses_in(scored), [&](int64_t i) { return labels[i]; }, mistakes);
    for (const auto& [recall, samples] : class_scores("balanced_accuracy", scored)) {
      const auto is_hit = [&](int64_t i) { return hits[i] > 0; };
      review["recall_intervals"].push_back(
          samples.empty() ? Json() : Json(share_of(samples, scored.groups, is_hit).interval));
    }
    return review;
  }

  std::vector<SuspectLabel> suspect_labels(const at::Tensor& logits,
                                           const at::Tensor& labels) const override {
    constexpr double kLeastOdds = 5;
    const at::Tensor shares = logits.to(at::kDouble).softmax(1);
    std::vector<SuspectLabel> found;
    for (int64_t row = 0; row < shares.size(0); ++row) {
      const auto own = Scored::row<double>(shares, row);
      const auto best = std::ranges::max_element(own);
      const double given = own[labels.const_data_ptr<int64_t>()[row]];
      if (*best < kLeastOdds * given) continue;
      found.push_back({row, class_name(spec().classes, best - own.begin()),
                       fmt::format("{:.1f}% for the label, and {:.1f}% for the likely one",
                                   100 * given, 100 * *best),
                       *best / given});
    }
    return found;
  }

  std::string table_header() const override { return kGuessColumns; }

  std::string table_row(const Scored& scored, int64_t sample, bool readable) const override {
    return guess_cells(Scored::row<int64_t>(scored.targets, 0)[sample],
                       readable ? guess_at(scored, sample) : Guess{}, spec().classes);
  }

  // One output says yes or no, as binary cross-entropy trained it to.
  at::Tensor probabilities(const at::Tensor& logits) const override {
    return logits.size(1) == 1 ? logits.sigmoid() : logits.softmax(1);
  }

  // What raises all logits alike is evidence for no class.
  at::Tensor heat_map_weights(const at::Tensor& logits) const override {
    const at::Tensor chosen = Task::heat_map_weights(logits);
    return logits.size(1) == 1 ? chosen : chosen - chosen.mean(1, /*keepdim=*/true);
  }

  std::string answer_header() const override { return "rank,index,label,prob"; }

  Answer answer(std::span<const double> logits, size_t top) const override {
    const at::Tensor values = at::tensor(at::ArrayRef(logits.data(), logits.size()));
    const at::Tensor shares = probabilities(values.unsqueeze(0));
    return list_top_classes(logits, {shares.const_data_ptr<double>(), logits.size()}, spec(), top);
  }

 private:
  std::vector<double> values_by_class(std::string_view name, const Scored& scored) const {
    if (name == "auroc") return aurocs(scored);
    Evaluation counts;
    detail(scored, counts);
    return class_scores_from(name, counts);
  }

  static double sum_of(Row row, const Scored& scored) {
    const auto values = Scored::row<float>(scored.digests, row);
    double sum = 0;
    for (const int64_t i : scored.samples) sum += values[i];
    return sum;
  }

  static double uncalibrated_error(const Scored& scored) {
    const auto confidences = Scored::row<float>(scored.digests, kConfidence);
    const auto hits = Scored::row<float>(scored.digests, kTop1);
    std::vector<Outcome> outcomes;
    outcomes.reserve(scored.samples.size());
    for (const int64_t i : scored.samples) outcomes.push_back({confidences[i], hits[i] > 0});
    return calibration_error(outcomes);
  }

  // Not LibTorch's logsumexp, whose rounding depends on a sample's place and so would break ties.
  static std::vector<double> log_sums(const Scored& scored, int64_t classes) {
    const auto guesses = Scored::row<float>(scored.digests, kGuess);
    std::vector<double> highest(guesses.size());
    std::vector<double> sums(guesses.size());
    for (size_t i = 0; i < sums.size(); ++i)
      highest[i] =
          Scored::row<float>(scored.digests, kLogits + static_cast<int64_t>(guesses[i]))[i];
    for (int64_t own = 0; own < classes; ++own) {
      const auto logits = Scored::row<float>(scored.digests, kLogits + own);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += std::exp(logits[i] - highest[i]);
    }
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = highest[i] + std::log(sums[i]);
    return sums;
  }

  // One-vs-rest AUROC, which ranks samples by each class's log-probability.
  static std::vector<double> aurocs(const Scored& scored) {
    const int64_t classes = scored.digests.size(0) - kLogits;
    if (classes == 0) return {};
    const std::vector<double> norms = log_sums(scored, classes);
    const auto labels = Scored::row<int64_t>(scored.targets, 0);
    return for_each_class(classes, [&](int64_t own) {
      const auto logits = Scored::row<float>(scored.digests, kLogits + own);
      std::vector<double> positives;
      std::vector<double> negatives;
      for (const int64_t i : scored.samples)
        (labels[i] == own ? positives : negatives).push_back(logits[i] - norms[i]);
      return ScoreCurve(std::move(positives), negatives).auroc();
    });
  }

  Criterion criterion_;
};

}  // namespace

std::vector<Guess> guesses_in(const Scored& scored) {
  std::vector<Guess> guesses(scored.digests.size(1));
  for (const int64_t i : scored.samples) guesses[i] = guess_at(scored, i);
  return guesses;
}

at::Tensor logits_in(const Scored& scored) { return scored.digests.slice(0, kLogits).t(); }

TaskEntry classification_task() {  // NOLINT(misc-use-internal-linkage): registry.cpp declares it
  return {"classification",
          LabelKind::kClass,
          {"top1", "top5", "macro_f1", "balanced_accuracy", "auroc", "ece"},
          make_as<Classification>};
}

}  // namespace trainer
