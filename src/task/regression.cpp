// The regression task: each sample has one or more numbers, which the model learns standardised.

#include <fmt/ranges.h>

#include "core/table.h"
#include "loss/cell_losses.h"
#include "task/guesses.h"
#include "task/statistics.h"

namespace trainer {
namespace {

// Sums over the known values of one target, in the user's units.
struct Errors {
  double count = 0;
  double absolute = 0;
  double squared = 0;
  double mean = 0;
  double spread = 0;

  void add(double truth, double guess) {
    ++count;
    absolute += std::abs(guess - truth);
    squared += (guess - truth) * (guess - truth);
    const double off = truth - mean;
    mean += off / count;
    spread += off * (truth - mean);
  }

  double score(std::string_view name) const {
    if (name == "mae") return absolute / count;
    if (name == "rmse") return std::sqrt(squared / count);
    if (count < 2) return NAN;
    if (spread == 0) return squared == 0 ? 1 : 0;  // as in scikit-learn
    return 1 - squared / spread;
  }
};

class Regression final : public Task {
 public:
  Regression(TaskSpec spec, const LossSpec& loss, at::Device device)
      : Task(std::move(spec)),
        loss_(loss, this->spec().scale.mean, this->spec().scale.deviation, device) {}

  at::Tensor loss(const at::Tensor& outputs, const Targets& targets,
                  const at::Tensor& teacher_outputs) const override {
    return loss_(outputs, targets, teacher_outputs);
  }

  double score(std::string_view name, const Scored& scored) const override {
    if (name != "loss") return mean_of_defined(by_target(name, scored));
    double sum = 0;
    double cells = 0;
    for (int64_t own = 0; own < scored.targets.size(0); ++own) {
      const Errors errors = errors_of(scored, own);
      sum += errors.squared / (deviation(own) * deviation(own));
      cells += errors.count;
    }
    return sum / cells;
  }

  void detail(const Scored& scored, Evaluation& evaluation) const override {
    for (const char* name : {"mae", "rmse", "r2"})
      evaluation.by_class[name] = by_target(name, scored);
  }

  Json review(const Scored& scored, size_t mistakes) const override {
    std::vector<double> worst(scored.targets.size(1), NAN);
    for (int64_t own = 0; own < scored.targets.size(0); ++own) {
      for (const int64_t i : scored.samples) {
        worst[i] = std::fmax(
            worst[i], std::abs(guess(scored, own, i) - truth(scored, own, i)) / deviation(own));
      }
    }
    Json list = Json::array();
    for (const size_t sample : largest(worst, mistakes)) {
      const auto i = static_cast<int64_t>(sample);
      std::vector<double> truths;
      std::vector<double> guesses;
      for (int64_t own = 0; own < scored.targets.size(0); ++own) {
        truths.push_back(truth(scored, own, i));
        guesses.push_back(guess(scored, own, i));
      }
      list.push_back({{"sample", i},
                      {"truth", fmt::format("{:.5g}", fmt::join(truths, ", "))},
                      {"guess", fmt::format("{:.5g}", fmt::join(guesses, ", "))}});
    }
    return {{"mistakes", list}, {"scatter", scatter(scored)}};
  }

  std::vector<SuspectLabel> suspect_labels(const at::Tensor& outputs,
                                           const at::Tensor& targets) const override {
    constexpr double kLeastRatio = 8;  // over five deviations of a normal error
    const at::Tensor guesses = outputs.to(at::kDouble);
    for (int64_t own = 0; own < guesses.size(1); ++own)
      guesses.select(1, own).mul_(deviation(own)).add_(unscaled(0, own));
    const at::Tensor errors = (guesses - targets).abs();
    const at::Tensor ratios = (errors / std::get<0>(errors.nanmedian(0))).nan_to_num(0, 0).amax(1);
    std::vector<SuspectLabel> found;
    for (int64_t row = 0; row < ratios.size(0); ++row) {
      const double ratio = ratios.const_data_ptr<double>()[row];
      if (ratio < kLeastRatio) continue;
      found.push_back({row,
                       fmt::format("{:.4g}", fmt::join(Scored::row<double>(guesses, row), ", ")),
                       fmt::format("off by {:.0f} times the median error", ratio), ratio});
    }
    return found;
  }

  std::string table_header() const override {
    std::vector<std::string> headings;
    for (const std::string& name : spec().classes)
      headings.push_back(csv_text(name) + ',' + csv_text(name + "_prediction"));
    return fmt::to_string(fmt::join(headings, ","));
  }

  std::string table_row(const Scored& scored, int64_t sample, bool readable) const override {
    std::vector<std::string> cells;
    for (int64_t own = 0; own < scored.targets.size(0); ++own) {
      const double known = truth(scored, own, sample);
      cells.push_back(std::isnan(known) ? "" : fmt::to_string(known));
      cells.push_back(readable ? fmt::format("{:.12g}", guess(scored, own, sample)) : "");
    }
    return fmt::to_string(fmt::join(cells, ","));
  }

  // A heat map shows whatever moves the values away from their means.
  at::Tensor heat_map_weights(const at::Tensor& outputs) const override { return outputs.sign(); }

  std::string answer_header() const override {
    std::vector<std::string> headings;
    std::ranges::transform(spec().classes, std::back_inserter(headings), csv_text);
    return fmt::to_string(fmt::join(headings, ","));
  }

  Answer answer(std::span<const double> values, size_t /*top*/) const override {
    Answer answer{{}, {fmt::format("{:.12g}", fmt::join(values, ","))}};
    for (int64_t own = 0; own < std::ssize(values); ++own)
      answer.fields["values"][class_name(spec().classes, own)] = values[own];
    return answer;
  }

 private:
  double deviation(int64_t own) const {
    return spec().scale.deviation.empty() ? 1 : spec().scale.deviation[own];
  }

  static double truth(const Scored& scored, int64_t own, int64_t sample) {
    return Scored::row<double>(scored.targets, own)[sample];
  }

  double guess(const Scored& scored, int64_t own, int64_t sample) const {
    return unscaled(Scored::row<float>(scored.digests, own)[sample], own);
  }

  double unscaled(double output, int64_t own) const {
    return output * deviation(own) + (spec().scale.mean.empty() ? 0 : spec().scale.mean[own]);
  }

  // For each of the first targets, [truth, prediction] of a few hundred samples.
  Json scatter(const Scored& scored) const {
    constexpr int64_t kMaxTargets = 12;
    constexpr size_t kMaxPoints = 500;
    const size_t step = (scored.samples.size() + kMaxPoints - 1) / kMaxPoints;
    Json all = Json::array();
    for (int64_t own = 0; own < std::min(scored.targets.size(0), kMaxTargets); ++own) {
      Json& points = all.emplace_back(Json::array());
      for (size_t at = 0; at < scored.samples.size(); at += step)
        points.push_back(
            {truth(scored, own, scored.samples[at]), guess(scored, own, scored.samples[at])});
    }
    return all;
  }

  Errors errors_of(const Scored& scored, int64_t own) const {
    const auto truths = Scored::row<double>(scored.targets, own);
    const auto outputs = Scored::row<float>(scored.digests, own);
    Errors errors;
    for (const int64_t i : scored.samples) {
      if (!std::isnan(truths[i])) errors.add(truths[i], unscaled(outputs[i], own));
    }
    return errors;
  }

  std::vector<double> by_target(std::string_view name, const Scored& scored) const {
    return for_each_class(scored.targets.size(0),
                          [&](int64_t own) { return errors_of(scored, own).score(name); });
  }

  RegressionCriterion loss_;
};

}  // namespace

TaskEntry regression_task() {  // NOLINT(misc-use-internal-linkage): registry.cpp declares it
  return {"regression", LabelKind::kNumbers, {"mae", "rmse", "r2"}, make_as<Regression>};
}

}  // namespace trainer
