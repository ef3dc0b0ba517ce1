#include "train/ranking.h"

#include "support/support.h"

namespace trainer::test {
namespace {

Evaluation scoring(double top1, double loss) {
  return {{.top1 = top1, .loss = loss, .samples = 1}, {}, {}, {}};
}

RunState after(const Ranking& ranking, const std::vector<Evaluation>& epochs,
               const std::optional<Evaluation>& ema = {}) {
  RunState state;
  EpochRecord record;
  for (const Evaluation& scores : epochs) {
    ranking.record(state, record, scores, ema);
    ++record.epoch;
  }
  return state;
}

TEST(Ranking, KeepsTheBestByTheChosenMetricAndNeverNan) {
  const std::vector epochs{scoring(99, NAN), scoring(50, 3), scoring(70, 2), scoring(70, 4),
                           scoring(60, 1)};
  const Ranking by_top1{EvalMetric::kTop1, 3};
  EXPECT_THAT(after(by_top1, epochs).kept_epochs, ElementsAre(2, 3, 4));
  EXPECT_EQ(after(by_top1, epochs).best.epoch, 2);
  EXPECT_EQ(by_top1.epochs_since_best(after(by_top1, epochs)), 2);
  EXPECT_THAT(after({EvalMetric::kLoss, 9}, epochs).kept_epochs, ElementsAre(4, 2, 1, 3));
}

TEST(Ranking, OfEqualScoresTheLowerLossWins) {
  const RunState state = after({EvalMetric::kTop1, 3},
                               {scoring(70, 2), scoring(70, 1), scoring(70, 1), scoring(70, 3)});
  EXPECT_EQ(state.best.epoch, 1);
  EXPECT_THAT(state.kept_epochs, ElementsAre(1, 2, 0));
}

TEST(Ranking, TheBetterOfModelAndEmaCounts) {
  EXPECT_TRUE(after({}, {scoring(50, 1)}, scoring(60, 1)).best.ema);
  EXPECT_EQ(after({}, {scoring(50, 1)}, scoring(60, 1)).best.evaluation.scores.top1, 60);
  EXPECT_FALSE(after({}, {scoring(50, 1)}, scoring(10, 1)).best.ema);
}

}  // namespace
}  // namespace trainer::test
