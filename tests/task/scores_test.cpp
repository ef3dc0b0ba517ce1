#include <numeric>

#include "support/support.h"
#include "task/task.h"

namespace trainer::test {
namespace {

Scored scored_by(const Task& task, const at::Tensor& outputs, const at::Tensor& targets) {
  Scored scored{task.digest(outputs, targets, /*whole=*/true).t().contiguous(),
                targets.view({targets.size(0), -1}).t().contiguous(),
                std::vector<int64_t>(targets.size(0))};
  std::iota(scored.samples.begin(), scored.samples.end(), 0);
  return scored;
}

Scored expect_scores_of(const Task& task, const Answer& oracle) {
  Scored scored = scored_by(task, oracle["outputs"].tensor(), oracle["targets"].tensor());
  for (const std::string& name : find_task(task.spec().name).scores)
    EXPECT_NEAR(task.score(name, scored), oracle["scores"][name].number(), 1e-5) << name;
  return scored;
}

TEST(Scores, OfClassesAreScikitLearns) {
  const Answer oracle = ask_oracle("scores.classification");
  const auto task = make_task({});
  const Scored scored = expect_scores_of(*task, oracle);
  EXPECT_NEAR(task->score("loss", scored), oracle["scores"]["loss"].number(), 1e-6);
  const auto [low, high] = task->interval("top1", task->score("top1", scored), scored);
  EXPECT_TRUE(close(at::tensor({low, high}), oracle["interval"].tensor(), 1e-6));
}

TEST(Scores, OfTagsAreScikitLearnsAndTheThresholdsGiveTheBestF1) {
  const Answer oracle = ask_oracle("scores.multilabel");
  const auto task = make_task({"multilabel"});
  Scored scored = expect_scores_of(*task, oracle);
  EXPECT_NEAR(task->score("loss", scored), oracle["scores"]["loss"].number(), 1e-9);
  scored.thresholds = task->choose_thresholds(scored);
  EXPECT_NEAR(task->score("macro_f1", scored), oracle["best_macro_f1"].number(), 1e-9);
}

TEST(Scores, OfNumbersAreScikitLearnsInTheUsersUnits) {
  const OutputScale scale{{2e6, -0.01}, {30, 0.002}};
  expect_scores_of(
      *make_task({.name = "regression", .scale = scale}),
      ask_oracle("scores.regression", {{"mean", scale.mean}, {"deviation", scale.deviation}}));
}

TEST(Scores, LeaveOutWhatIsUnknownOrNeverOccurs) {
  const auto tags = make_task({"multilabel"});
  // The second class is unknown where it would be wrong, and the third never occurs.
  const Scored tagged = scored_by(*tags, at::tensor({2.F, 3.F, -1.F, -2.F, 1.F, -1.F}).view({2, 3}),
                                  at::tensor({1, -1, 0, 0, 1, 0}, at::kChar).view({2, 3}));
  for (const char* name : {"map", "micro_f1", "macro_f1"})
    EXPECT_EQ(tags->score(name, tagged), 100) << name;

  const auto numbers = make_task({"regression"});
  const Scored measured = scored_by(*numbers, at::tensor({1.F, 99.F, 4.F}).view({3, 1}),
                                    at::tensor({2.0, std::nan(""), 7.0}).view({3, 1}));
  EXPECT_EQ(numbers->score("mae", measured), 2);
}

TEST(Scores, ABootstrappedIntervalHoldsTheTrueValueAbout95TimesIn100) {
  const auto task = make_task({"regression"});
  const double true_error = std::sqrt(2 / std::numbers::pi);
  at::manual_seed(1);
  int held = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Scored scored = scored_by(*task, at::randn({100, 1}), at::zeros({100, 1}, at::kDouble));
    const auto [low, high] = task->interval("mae", task->score("mae", scored), scored);
    held += low <= true_error && true_error <= high ? 1 : 0;
  }
  EXPECT_THAT(held, AllOf(testing::Ge(180), testing::Le(198)));
}

using TaskLosses = OnEachDevice;

TEST_P(TaskLosses, AreThoseOfTimmAndPyTorch) {
  const Answer oracle = ask_oracle("scores.cell_losses");
  const auto input = [&](const char* name) { return oracle[name].tensor().to(device()); };
  const auto expect = [&](const char* name, const TaskSpec& task, const LossSpec& spec,
                          const Targets& targets, const at::Tensor& teacher_outputs = {}) {
    const at::Tensor outputs = input("outputs").clone().requires_grad_();
    const at::Tensor loss =
        make_task(task, spec, device())->loss(outputs, targets, teacher_outputs);
    loss.backward();
    EXPECT_TRUE(close(loss.cpu(), oracle[name].items()[0].tensor(), 1e-5)) << name;
    EXPECT_TRUE(close(outputs.grad().cpu(), oracle[name].items()[1].tensor(), 1e-5)) << name;
  };
  const auto first_column = [&](const at::Tensor& labels, double value) {
    return labels.index_fill(1, at::zeros({1}, at::kLong).to(device()), value);
  };
  const LossSpec teacher_outputs{.criterion = {.teacher_share = 0.75, .temperature = 2}};

  const TaskSpec tagging{"multilabel"};
  const at::Tensor tags = input("tags").to(at::kChar);
  expect("binary", tagging, {}, {tags});
  expect("weighted", tagging, {.positive_weights = {1, 2, 5}}, {tags});
  expect("mixed", tagging, {}, {tags, tags.flip(0), input("shares")});
  expect("partly_known", tagging, {}, {first_column(tags, -1)});
  expect("asymmetric", tagging, {.asymmetric = AsymmetricOptions{}}, {tags});
  expect("taught", tagging, teacher_outputs, {tags}, input("teacher"));

  const TaskSpec measuring{.name = "regression", .scale = {{1e6, 1e6, 1e6}, {3, 3, 3}}};
  const auto in_units = [&](const char* name) { return input(name).to(at::kDouble) * 3 + 1e6; };
  const at::Tensor numbers = in_units("numbers");
  expect("mse", measuring, {}, {numbers});
  expect("l1", measuring, {.regression = RegressionLoss::kL1}, {numbers});
  expect("huber", measuring, {.regression = RegressionLoss::kHuber, .huber_delta = 2}, {numbers});
  expect("mixed_numbers", measuring, {}, {numbers, numbers.flip(0), input("shares")});
  expect("partly_measured", measuring, {}, {first_column(numbers, NAN)});
  expect("taught_numbers", measuring, teacher_outputs, {numbers}, in_units("teacher"));
}

INSTANTIATE_ON_EACH_DEVICE(TaskLosses);

}  // namespace
}  // namespace trainer::test
