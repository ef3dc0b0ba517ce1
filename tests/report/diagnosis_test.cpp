#include "report/diagnosis.h"

#include "support/support.h"
#include "task/reliability.h"

namespace trainer::test {
namespace {

// The training loss falls throughout.
std::string findings_for(const std::vector<double>& validation_losses, double waiting = 0) {
  std::vector<EpochRecord> history;
  for (const double loss : validation_losses) {
    EpochRecord& record = history.emplace_back();
    record.epoch = static_cast<int>(history.size()) - 1;
    record.train = {.updates = 1,
                    .loss_sum = 1.0 / (record.epoch + 1),
                    .seconds = 1,
                    .data_wait_seconds = waiting};
    record.eval = {.loss = loss, .samples = 100};
  }
  BestModel best;
  best.epoch =
      static_cast<int>(std::ranges::min_element(validation_losses) - validation_losses.begin());
  std::string all;
  for (const Diagnosis& diagnosis : diagnose(history, best)) all += diagnosis.finding;
  return all;
}

TEST(Diagnosis, NamesOverfittingImprovementAndWaitingAndNothingElse) {
  EXPECT_THAT(findings_for({1, 0.5, 0.6, 0.8}), HasSubstr("overfits: since epoch 2"));
  EXPECT_THAT(findings_for({1, 0.8, 0.7, 0.6}), HasSubstr("improving: from epoch 3 to epoch 4"));
  EXPECT_THAT(findings_for({1, 0.5, 0.5}, 0.4), HasSubstr("waited for the loader 40%"));
  EXPECT_EQ(findings_for({1, 0.5, 0.502, 0.499}, 0.1), "");
  EXPECT_EQ(findings_for({1, 0.5, 0.51, 0.9}), "");
  EXPECT_EQ(findings_for({1}), "");
  EXPECT_EQ(findings_for({}), "");
}

TEST(Diagnosis, ALevelLossDoesNotHideAScoreThatStillImproves) {
  const auto findings = [](const std::string& name, double before, double after, double loss) {
    std::vector<EpochRecord> history(2);
    history[0].eval = {.loss = 1, .samples = 100, .named = {{name, before}}};
    history[1].eval = {.loss = loss, .samples = 100, .named = {{name, after}}};
    history[1].epoch = 1;
    BestModel best;
    best.epoch = 1;
    const std::vector<Diagnosis> all = diagnose(history, best);
    return all.empty() ? "" : all[0].finding;
  };
  EXPECT_THAT(findings("map", 24, 28, 0.99), HasSubstr("mAP went from 24.00% to 28.00%"));
  EXPECT_THAT(findings("mae", 28, 24, 0.99), HasSubstr("MAE went from"));
  EXPECT_EQ(findings("mae", 24, 28, 0.99), "");
  EXPECT_EQ(findings("map", 24, 25, 0.99), "");
  EXPECT_EQ(findings("map", 24, 28, 1.01), "");
}

TEST(Reliability, BinsByConfidenceAndSetsTheLeastSureAsideFirst) {
  const Json review = review_confidence({{0.25, false}, {1, true}, {0.75, false}, {0.75, true}});
  EXPECT_EQ(review["reliability"], Json({{25, 0, 1}, {75, 50, 2}, {100, 100, 1}}));
  EXPECT_EQ(review["coverage"], Json({{25, 100, 100}, {75, 200.0 / 3, 75}, {100, 50, 25}}));
}

}  // namespace
}  // namespace trainer::test
