#include <regex>

#include "core/text.h"
#include "support/browser.h"
#include "support/coloured.h"
#include "support/paths.h"

// Training again on changed data, and comparing the two runs.

namespace trainer::test {
namespace {

// The numbers in the row that has this title, in the last table with one.
std::vector<double> numbers_in_row(const std::string& text, const std::string& title) {
  const size_t start = text.rfind('\n' + title + "  ");
  if (start == std::string::npos) return {};
  const std::string row(first_line(std::string_view(text).substr(start + 1 + title.size())));
  const std::regex number(R"(-?\d+(\.\d+)?(e-?\d+)?)");
  std::vector<double> numbers;
  for (std::sregex_iterator one(row.begin(), row.end(), number); one != std::sregex_iterator();
       ++one)
    numbers.push_back(std::stod(one->str()));
  return numbers;
}

TEST(Retraining, TheNamedCommandGoesOnFromTheBestModelAndKeepsTheEarlierRun) {
  const TinyExperiment experiment;
  fs::rename(experiment / "data/train/moon", experiment / "train-moon");
  fs::rename(experiment / "data/val/moon", experiment / "val-moon");
  ASSERT_TRUE(ended(experiment.train(), 0));
  fs::remove(experiment / "data/train/ring/0.png");
  EXPECT_TRUE(
      ended(experiment.train(), 0,
            {"has not learned from the changed data", "--restart model.initial_checkpoint="}));
  const StateDict earlier = experiment.snapshot("model_best").weights;

  fs::rename(experiment / "train-moon", experiment / "data/train/moon");
  fs::rename(experiment / "val-moon", experiment / "data/val/moon");
  const Outcome refused = experiment.train({"solver.lr=0", "solver.warmup_lr=0"});
  std::smatch named;
  ASSERT_TRUE(std::regex_search(refused.err, named, std::regex("`trainer ([^`]*)`")))
      << refused.err;
  ASSERT_TRUE(ended(run({"sh", "-c", fmt::format("{} {}", kExecutable, named[1].str())}), 0,
                    {"5 classes taken by their names, and 1 new"}));
  EXPECT_TRUE(close(experiment.snapshot().weights[0].second, earlier[0].second, 1e-3));
  EXPECT_TRUE(identical(load_snapshot(experiment / "earlier-1/snapshot/model_best.pth.tar").weights,
                        earlier));
  EXPECT_THAT(read_text(experiment / "config.resolved.yaml"),
              HasSubstr("earlier-1/snapshot/model_best"));
  EXPECT_TRUE(ended(experiment.train(), 0, {"already finished, after"}));
  EXPECT_TRUE(ended(run({kExecutable, "eval", "--folder", experiment / "earlier-1", "--data",
                         experiment / "data/val"}),
                    2, {"trainer compare"}));
}

TEST(Retraining, AProbeOnABackboneThatKnowsTheSamplesIsNotCrossValidated) {
  const TinyExperiment experiment;
  fs::remove_all(experiment / "data/val");
  const Words keys{"data_loader.holdout=0.25", "finetune.probe=only"};
  ASSERT_TRUE(ended(experiment.train({keys[0]}), 0));
  ASSERT_TRUE(ended(
      experiment.train(keys +
                       Words{"--restart", "model.initial_checkpoint=" +
                                              (experiment / "snapshot/last.pth.tar").string()}),
      0));
  EXPECT_EQ(read_json(experiment / "eval.json")["estimate"]["method"], "validation");
  ASSERT_TRUE(ended(experiment.train(keys), 0));
  EXPECT_EQ(read_json(experiment / "eval.json")["estimate"]["method"], "cross-validation");
}

TEST(CompareOnData, CountsANewClassAgainstTheOldRunAndLeavesOutWhatEitherHasLearned) {
  ColouredExperiment experiment;
  experiment.add("train", 10);
  experiment.add("val", 5);
  ASSERT_TRUE(ended(experiment.train({"finetune.probe=only"}), 0));
  for (int i = 0; i < 15; ++i)
    experiment.put(fmt::format("{}/a<b>/{}.png", i < 10 ? "train" : "val", i),
                   stretched(blotches(100 + i, Color{90, 170, 90}), {60, 80}));
  ASSERT_TRUE(ended(experiment.train({"finetune.probe=only"}), 0, {"earlier-1"}));
  ASSERT_EQ(read_json(experiment / "eval.json")["top1"], 100);
  fs::copy(experiment / "data/val", experiment / "fresh", fs::copy_options::recursive);
  fs::copy(experiment / "data/train/a<b>/0.png", experiment / "fresh/a<b>/learned.png");
  write_text(experiment / "fresh/red/broken.png", "no picture");

  const Outcome compared =
      run({kExecutable, "compare", experiment / "earlier-1", experiment.folder(), "--data",
           experiment / "fresh", "--out", experiment / "both.html"});
  ASSERT_TRUE(ended(compared, 0, {"lacks 1 of the 3 classes", "1 sample left out"}));
  EXPECT_THAT(compared.out, AllOf(HasSubstr("On the same 15 samples"),
                                  testing::ContainsRegex("Fixed by [^\n]*: 5"),
                                  testing::ContainsRegex("Broken by [^\n]*: 0")));
  const std::vector<double> top1 = numbers_in_row(compared.out, "top-1");
  ASSERT_EQ(top1.size(), 9);
  EXPECT_EQ(top1[6], 33.33);
  // Five of fifteen pairs differ, whose standard error is 12.6 points.
  EXPECT_NEAR(top1[8] - top1[6], std::hypot(2.145 * 12.6, 196.0 / 15), 3);
  EXPECT_THAT(numbers_in_row(compared.out, "a<b>"), ElementsAre(5, 0, 100, 100));
  if (!has_browser()) return;
  EXPECT_THAT(drawn_page(read_text(experiment / "both.html")),
              AllOf(HasSubstr("is a&lt;b&gt;"), Not(HasSubstr("<svg"))));
}

TEST(CompareOnData, GivesEachRunTheScoreThatEvalDoes) {
  for (const auto& [task, score, title] :
       {std::tuple{"multilabel", "micro_f1", "micro F1"}, {"regression", "mae", "MAE"}}) {
    const TinyExperiment experiment(4, 2);
    const Words keys = label_for(task, experiment / "data") + Words{"solver.lr=0.01"};
    ASSERT_TRUE(ended(experiment.train(keys + Words{"solver.epochs=1"}), 0));
    ASSERT_TRUE(ended(experiment.train(keys + Words{"--restart", "augmentation.img_size=32"}), 0));
    const Outcome compared = run({kExecutable, "compare", experiment / "earlier-1",
                                  experiment.folder(), "--data", experiment / "data/val.csv"});
    ASSERT_TRUE(ended(compared, 0));
    const std::vector<double> row = numbers_in_row(compared.out, title);
    ASSERT_EQ(row.size(), 9) << compared.out;
    EXPECT_NEAR(row[0], read_json(experiment / "earlier-1/eval.json")[score], 0.006);
    EXPECT_NEAR(row[3], read_json(experiment / "eval.json")[score], 0.006);
  }
}

}  // namespace
}  // namespace trainer::test
