#include "task/intervals.h"

#include <numeric>

#include "support/support.h"
#include "task/operating_point.h"
#include "train/optimism.h"

// Seeded simulations of what the intervals, the estimate and the operating point promise.

namespace trainer::test {
namespace {

Scored guessing(const Task& task, const std::vector<int64_t>& labels,
                const std::vector<int64_t>& guesses, std::vector<int32_t> groups = {}) {
  const at::Tensor targets = at::tensor(labels);
  Scored scored{task.digest(at::one_hot(at::tensor(guesses), 2).to(at::kFloat), targets, false)
                    .t()
                    .contiguous(),
                targets.unsqueeze(0),
                std::vector<int64_t>(labels.size()),
                {},
                std::move(groups)};
  std::iota(scored.samples.begin(), scored.samples.end(), 0);
  return scored;
}

struct Population {
  /// Each class's groups, and its recall.
  std::array<int, 2> groups;
  std::array<double, 2> recalls;
  int group_size;
  /// The chance that a group's samples all fare as its first does.
  double sameness;

  Scored draw(const Task& task, Rng& rng) const {
    std::vector<int64_t> labels;
    std::vector<int64_t> guesses;
    std::vector<int32_t> numbers;
    for (int32_t group = 0; group < groups[0] + groups[1]; ++group) {
      const int label = group < groups[0] ? 0 : 1;
      const bool are_alike = rng.chance(sameness);
      for (int i = 0; i < group_size; ++i) {
        guesses.push_back(are_alike && i > 0 ? guesses.back()
                                             : (rng.chance(recalls.at(label)) ? label : 1 - label));
        labels.push_back(label);
        numbers.push_back(group);
      }
    }
    return guessing(task, labels, guesses, numbers);
  }

  double truth(const std::string& name) const {
    const std::array right{groups[0] * recalls[0], groups[1] * recalls[1]};
    const double wrong = groups[0] + groups[1] - right[0] - right[1];
    if (name == "top1") return 100 - 100 * wrong / (groups[0] + groups[1]);
    if (name == "balanced_accuracy") return 50 * (recalls[0] + recalls[1]);
    return 100 * (right[0] / (2 * right[0] + wrong) + right[1] / (2 * right[1] + wrong));
  }
};

class Coverage : public testing::TestWithParam<Population> {};

TEST_P(Coverage, IsAtLeast92Percent) {
  constexpr int kTrials = 300;
  const auto task = make_task({.classes = {"a", "b"}});
  for (const std::string name : {"top1", "balanced_accuracy", "macro_f1"}) {
    Rng rng = test_rng(1);
    int held = 0;
    double width = 0;
    std::vector<double> values;
    for (int trial = 0; trial < kTrials; ++trial) {
      const Scored scored = GetParam().draw(*task, rng);
      const auto [low, high] =
          task->interval(name, values.emplace_back(task->score(name, scored)), scored);
      held += low <= GetParam().truth(name) && GetParam().truth(name) <= high ? 1 : 0;
      width += (high - low) / kTrials;
    }
    RecordProperty(name, fmt::format("{:.1f}", 100.0 * held / kTrials));
    EXPECT_GE(held, 0.92 * kTrials) << name;
    // An interval that knew the spread would be 3.92 deviations wide.
    EXPECT_LT(width, 8 * at::tensor(values).std().item<double>()) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(RareClasses, Coverage,
                         testing::Values(Population{{195, 5}, {0.97, 0.8}, 1, 0},
                                         Population{{180, 20}, {0.97, 0.9}, 1, 0}));
INSTANTIATE_TEST_SUITE_P(Groups, Coverage,
                         testing::Values(Population{{10, 10}, {0.85, 0.85}, 25, 0.5},
                                         Population{{36, 4}, {0.95, 0.7}, 6, 0.9}));

TEST(Optimism, TheLuckiestOfEqualEpochsIsAnnouncedAsNoBetter) {
  constexpr int kTrials = 100;
  const auto task = make_task({.classes = {"a", "b"}});
  const Population population{{30, 30}, {0.8, 0.8}, 1, 0};
  std::vector<int> folds(60);
  for (int i = 0; i < 60; ++i) folds[i] = i % 5;
  Rng rng = test_rng(0);
  double luckiest = 0;
  double announced = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<FoldChoice> choices;
    Scores best{.samples = 60};
    for (int epoch = 0; epoch < 10; ++epoch) {
      const Scored scored = population.draw(*task, rng);
      const bool is_best = task->score("top1", scored) > best.top1;
      if (is_best) best.top1 = task->score("top1", scored);
      follow_choices(choices, *task, scored, folds, EvalMetric::kTop1, is_best);
    }
    luckiest += best.top1 / kTrials;
    announced += without_optimism(best, choices).top1 / kTrials;
  }
  EXPECT_GT(luckiest, 86);
  EXPECT_NEAR(announced, 80, 1.5);
}

TEST(Optimism, ThresholdsThatFitNoiseEarnNoF1) {
  at::manual_seed(0);
  const auto task = make_task({"multilabel"});
  const auto noise = [](int64_t count) {
    Scored scored{at::randn({40, count}), (at::rand({40, count}) < 0.2).to(at::kChar),
                  std::vector<int64_t>(count)};
    std::iota(scored.samples.begin(), scored.samples.end(), 0);
    return scored;
  };
  Scored validation = noise(80);
  Scored fresh = noise(5000);
  fresh.thresholds = validation.thresholds = task->choose_thresholds(validation);
  std::vector<int> folds(80);
  for (int i = 0; i < 80; ++i) folds[i] = i % 5;
  std::vector<FoldChoice> choices;
  follow_choices(choices, *task, validation, folds, EvalMetric::kMap, /*is_best=*/true);
  const Scores tuned{.samples = 80, .named = {{"macro_f1", task->score("macro_f1", validation)}}};
  EXPECT_GT(tuned["macro_f1"], task->score("macro_f1", fresh) + 5);
  EXPECT_NEAR(without_optimism(tuned, choices)["macro_f1"], task->score("macro_f1", fresh), 3);
}

// The log-odds of the abnormal are standard normal, and those of 50 normal samples are 3 lower.
LabelledOutputs inspected(int64_t abnormal_groups, int64_t group_size) {
  const at::Tensor odds =
      at::cat({at::randn({50}) - 3, at::randn({abnormal_groups}).repeat_interleave(group_size)});
  LabelledOutputs outputs{at::stack({at::zeros_like(odds), odds}, 1),
                          (at::arange(odds.numel()) >= 50).to(at::kLong)};
  for (int64_t i = 0; i < odds.numel(); ++i)
    outputs.groups.push_back(static_cast<int32_t>(i < 50 ? i : 50 + (i - 50) / group_size));
  return outputs;
}

TEST(OperatingPoint, BreaksItsPromiseAboutOnceInTwentyAndIsNotTimid) {
  at::manual_seed(0);
  for (const int64_t group_size : {1, 4}) {
    std::vector<double> rates;
    for (int trial = 0; trial < 400; ++trial) {
      OperatingPoint point{.normal_class = 0, .max_miss_rate = 0.05};
      ASSERT_EQ(choose_threshold(point, inspected(200, group_size))["promised"], true);
      rates.push_back(std::erfc(-point.threshold / std::numbers::sqrt2) / 2);
    }
    EXPECT_LE((at::tensor(rates) > 0.05).sum().item<int64_t>(), 24) << group_size;
    EXPECT_GT(at::tensor(rates).mean().item<double>(), 0.02) << group_size;
  }
}

TEST(OperatingPoint, TakesFiftyNineUnrelatedSamplesToPromiseFivePercent) {
  OperatingPoint point{.normal_class = 0, .max_miss_rate = 0.05};
  EXPECT_EQ(choose_threshold(point, inspected(59, 1))["promised"], true);
  const Json few = choose_threshold(point, inspected(58, 3));
  EXPECT_EQ(few["promised"], false);
  EXPECT_EQ(few["needed_abnormal_samples"], 59);
  EXPECT_EQ(few["miss_rate"], 0);
}

}  // namespace
}  // namespace trainer::test
