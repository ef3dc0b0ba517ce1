// The multi-label task, in which each sample has any number of classes.

#include <fmt/ranges.h>

#include <numeric>

#include "core/table.h"
#include "loss/cell_losses.h"
#include "task/guesses.h"
#include "task/statistics.h"

namespace trainer {
namespace {

// A threshold that was fitted to fewer positives would only fit them.
constexpr int64_t kMinPositivesForOwnThreshold = 10;
constexpr int64_t kMaxCellsForSharedThreshold = 1 << 24;

double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

double cross_entropy_of(double logit, bool positive) {
  const double against = positive ? -logit : logit;
  return std::max(against, 0.0) + std::log1p(std::exp(-std::abs(against)));
}

// Calls `visit(logit, positive)` for the known cells of one class.
template <class Visit>
void for_known_cells(const Scored& scored, int64_t own, const Visit& visit, size_t step = 1) {
  const auto logits = Scored::row<float>(scored.digests, own);
  const auto tags = Scored::row<int8_t>(scored.targets, own);
  for (size_t at = 0; at < scored.samples.size(); at += step) {
    const int64_t i = scored.samples[at];
    if (tags[i] >= 0) visit(logits[i], tags[i] > 0);
  }
}

// Pools the classes from `first` to `end` into one curve, over every `step`th sample.
ScoreCurve curve_of(const Scored& scored, int64_t first, int64_t end, size_t step = 1) {
  std::vector<double> positives;
  std::vector<double> negatives;
  for (int64_t own = first; own < end; ++own) {
    for_known_cells(
        scored, own,
        [&](double logit, bool positive) { (positive ? positives : negatives).push_back(logit); },
        step);
  }
  return {std::move(positives), negatives};
}

std::vector<double> along_curves(const Scored& scored, double (ScoreCurve::*score)() const) {
  return for_each_class(scored.targets.size(0),
                        [&](int64_t own) { return (curve_of(scored, own, own + 1).*score)(); });
}

// The threshold as a logit. Comparing those keeps apart what a sigmoid would round to 1.
double logit_threshold(std::span<const double> thresholds, size_t own) {
  return thresholds.empty() ? 0 : std::log(thresholds[own] / (1 - thresholds[own]));
}

void count_decisions(const Scored& scored, Evaluation& counts) {
  const int64_t classes = scored.targets.size(0);
  counts.actual = counts.predicted = counts.correct = std::vector<int64_t>(classes);
  for (int64_t own = 0; own < classes; ++own) {
    const double bar = logit_threshold(scored.thresholds, own);
    for_known_cells(scored, own, [&](double logit, bool positive) {
      counts.actual[own] += positive ? 1 : 0;
      counts.predicted[own] += logit > bar ? 1 : 0;
      counts.correct[own] += positive && logit > bar ? 1 : 0;
    });
  }
}

std::vector<double> values_by_tag(std::string_view name, const Scored& scored) {
  if (name == "map") return along_curves(scored, &ScoreCurve::average_precision);
  if (name == "auroc") return along_curves(scored, &ScoreCurve::auroc);
  Evaluation counts;
  count_decisions(scored, counts);
  return class_scores_from(name, counts);
}

std::vector<int64_t> wrong_tags(const Scored& scored, size_t sample) {
  std::vector<int64_t> wrong;
  for (int64_t own = 0; own < scored.targets.size(0); ++own) {
    const int8_t tag = Scored::row<int8_t>(scored.targets, own)[sample];
    const bool chosen =
        Scored::row<float>(scored.digests, own)[sample] > logit_threshold(scored.thresholds, own);
    if (tag >= 0 && chosen != (tag > 0)) wrong.push_back(own);
  }
  return wrong;
}

// [threshold, precision, recall] of all classes together, if they shared one threshold.
Json by_threshold(const Scored& scored) {
  constexpr int kSteps = 50;
  std::array<int64_t, kSteps> all{};
  std::array<int64_t, kSteps> positives{};
  for (int64_t own = 0; own < scored.targets.size(0); ++own) {
    for_known_cells(scored, own, [&](double logit, bool positive) {
      const auto step = static_cast<size_t>(std::fmin(sigmoid(logit) * kSteps, kSteps - 1));
      ++all.at(step);
      positives.at(step) += positive ? 1 : 0;
    });
  }
  std::partial_sum(all.rbegin(), all.rend(), all.rbegin());
  std::partial_sum(positives.rbegin(), positives.rend(), positives.rbegin());
  Json points = Json::array();
  for (size_t step = 0; step < kSteps; ++step) {
    points.push_back({static_cast<double>(step) / kSteps, percent(positives.at(step), all.at(step)),
                      percent(positives.at(step), positives[0])});
  }
  return points;
}

class MultiLabel final : public Task {
 public:
  MultiLabel(TaskSpec spec, const LossSpec& loss, at::Device device)
      : Task(std::move(spec)), loss_(loss, device) {}

  at::Tensor loss(const at::Tensor& logits, const Targets& targets,
                  const at::Tensor& teacher_outputs) const override {
    return loss_(logits, targets, teacher_outputs);
  }

  std::vector<double> choose_thresholds(const Scored& scored) const override {
    const int64_t classes = scored.targets.size(0);
    std::vector<double> bars = for_each_class(classes, [&](int64_t own) -> double {
      const ScoreCurve curve = curve_of(scored, own, own + 1);
      return curve.positives() < kMinPositivesForOwnThreshold ? NAN : curve.best_threshold();
    });
    std::optional<double> shared;
    for (double& bar : bars) {
      if (std::isnan(bar) && !shared) {
        const size_t step = 1 + scored.targets.numel() / kMaxCellsForSharedThreshold;
        shared = curve_of(scored, 0, classes, step).best_threshold();
      }
      if (std::isnan(bar)) bar = shared.value_or(NAN);
      bar = std::isnan(bar) ? 0.5 : sigmoid(std::clamp(bar, -700.0, 30.0));
    }
    return bars;
  }

  double score(std::string_view name, const Scored& scored) const override {
    if (name == "loss") return mean_loss(scored);
    if (name != "micro_f1") return mean_of_defined(values_by_tag(name, scored));
    Evaluation counts;
    count_decisions(scored, counts);
    return score_from(name, counts);
  }

  std::vector<ClassScore> class_scores(std::string_view name, const Scored& scored) const override {
    std::vector<ClassScore> classes;
    for (const double value : values_by_tag(name, scored)) {
      const auto tags = Scored::row<int8_t>(scored.targets, std::ssize(classes));
      classes.push_back({value, {}});
      std::ranges::copy_if(scored.samples, std::back_inserter(classes.back().samples),
                           [&](int64_t i) { return tags[i] > 0; });
    }
    return classes;
  }

  void detail(const Scored& scored, Evaluation& evaluation) const override {
    count_decisions(scored, evaluation);
    evaluation.by_class["ap"] = along_curves(scored, &ScoreCurve::average_precision);
  }

  // A sample's worst mistake is the class that is furthest on the wrong side of its threshold.
  Json review(const Scored& scored, size_t mistakes) const override {
    std::vector<double> worst(scored.targets.size(1), NAN);
    for (int64_t own = 0; own < scored.targets.size(0); ++own) {
      const double bar = logit_threshold(scored.thresholds, own);
      const auto logits = Scored::row<float>(scored.digests, own);
      const auto tags = Scored::row<int8_t>(scored.targets, own);
      for (const int64_t i : scored.samples) {
        const double off = tags[i] > 0 ? bar - logits[i] : logits[i] - bar;
        if (tags[i] >= 0 && off > 0) worst[i] = std::fmax(worst[i], off);
      }
    }
    Json list = Json::array();
    for (const size_t i : largest(worst, mistakes)) {
      const auto [truth, guess] = tags_at(scored, static_cast<int64_t>(i), ", ");
      list.push_back(
          {{"sample", i}, {"truth", truth}, {"guess", guess}, {"classes", wrong_tags(scored, i)}});
    }
    return {{"mistakes", list}, {"thresholds", by_threshold(scored)}};
  }

  std::vector<SuspectLabel> suspect_labels(const at::Tensor& logits,
                                           const at::Tensor& tags) const override {
    constexpr double kLeastLogOdds = 3;
    const at::Tensor against = (logits * (1 - 2 * tags)).masked_fill_(tags < 0, 0);
    std::vector<SuspectLabel> found;
    for (int64_t row = 0; row < against.size(0); ++row) {
      const auto own = Scored::row<float>(against, row);
      const double worst = std::ranges::max(own);
      if (worst < kLeastLogOdds) continue;
      std::vector<std::string> likely;
      for (int64_t tag = 0; const int8_t given : Scored::row<int8_t>(tags, row)) {
        if ((given > 0) != (own[tag] >= kLeastLogOdds))
          likely.push_back(class_name(spec().classes, tag));
        ++tag;
      }
      found.push_back(
          {row, likely.empty() ? "none" : fmt::to_string(fmt::join(likely, ", ")),
           fmt::format("{:.1f}% for what the label says of one tag", 100 * sigmoid(-worst)),
           worst});
    }
    return found;
  }

  std::string table_header() const override {
    std::string header = "labels,predictions";
    for (const std::string& name : spec().classes) header += ',' + csv_text("prob_" + name);
    return header;
  }

  std::string table_row(const Scored& scored, int64_t sample, bool readable) const override {
    const auto [truth, guess] = tags_at(scored, sample, "|");
    std::string row = csv_text(truth) + ',' + (readable ? csv_text(guess) : "");
    for (int64_t own = 0; own < scored.targets.size(0); ++own) {
      const double logit = Scored::row<float>(scored.digests, own)[sample];
      row += readable ? fmt::format(",{:.9g}", sigmoid(logit)) : ",";
    }
    return row;
  }

  at::Tensor probabilities(const at::Tensor& logits) const override { return logits.sigmoid(); }

  std::string answer_header() const override { return "rank,index,label,prob,above_threshold"; }

  Answer answer(std::span<const double> logits, size_t top) const override {
    std::vector<double> probabilities;
    std::ranges::transform(logits, std::back_inserter(probabilities), sigmoid);
    const auto is_chosen = [&](size_t own) {
      return logits[own] > logit_threshold(spec().thresholds, own);
    };
    // Only as many are ranked as it takes to reach the last chosen tag.
    double least_chosen = INFINITY;
    for (size_t own = 0; own < logits.size(); ++own) {
      if (is_chosen(own)) least_chosen = std::min(least_chosen, logits[own]);
    }
    const auto reaching = static_cast<size_t>(
        std::ranges::count_if(logits, [&](double logit) { return logit >= least_chosen; }));
    Answer answer{{{"labels", Json::array()}}, {}};
    answer.fields.update(list_top_classes(logits, probabilities, spec(), top).fields);
    for (size_t rank = 0; const size_t own : largest(logits, std::max(top, reaching))) {
      if (++rank > top && !is_chosen(own)) continue;
      const std::string name = class_name(spec().classes, static_cast<int64_t>(own));
      if (is_chosen(own)) answer.fields["labels"].push_back(name);
      answer.rows.push_back(fmt::format("{},{},{},{:.6g},{:d}", rank, own, csv_text(name),
                                        probabilities[own], is_chosen(own)));
    }
    return answer;
  }

 private:
  static double mean_loss(const Scored& scored) {
    double sum = 0;
    double cells = 0;
    for (int64_t own = 0; own < scored.targets.size(0); ++own) {
      for_known_cells(scored, own, [&](double logit, bool positive) {
        sum += cross_entropy_of(logit, positive);
        ++cells;
      });
    }
    return sum / cells;
  }

  // Returns a sample's true tags and its predicted tags, each joined by `separator`.
  std::array<std::string, 2> tags_at(const Scored& scored, int64_t sample,
                                     std::string_view separator) const {
    std::vector<std::string> truth;
    std::vector<std::string> guess;
    for (int64_t own = 0; own < scored.targets.size(0); ++own) {
      if (Scored::row<int8_t>(scored.targets, own)[sample] > 0)
        truth.push_back(spec().classes[own]);
      if (Scored::row<float>(scored.digests, own)[sample] > logit_threshold(scored.thresholds, own))
        guess.push_back(spec().classes[own]);
    }
    return {fmt::to_string(fmt::join(truth, separator)),
            fmt::to_string(fmt::join(guess, separator))};
  }

  MultiLabelLoss loss_;
};

}  // namespace

TaskEntry multilabel_task() {  // NOLINT(misc-use-internal-linkage): registry.cpp declares it
  return {"multilabel",
          LabelKind::kTags,
          {"map", "micro_f1", "macro_f1", "auroc"},
          make_as<MultiLabel>};
}

}  // namespace trainer
