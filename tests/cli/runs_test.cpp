#include <regex>

#include "core/text.h"
#include "media/decode.h"
#include "support/browser.h"
#include "support/experiment.h"
#include "support/labelled.h"
#include "support/paths.h"

// Starting again, going on, and comparing runs.

namespace trainer::test {
namespace {

TEST(Restart, MovesTheWholeRunAsideAndStartsAfresh) {
  const TinyExperiment experiment;
  const TinyExperiment fresh;
  ASSERT_TRUE(ended(experiment.train(), 0));
  write_text(experiment / "notes.txt", "mine");
  const std::vector<std::string> before = names_in(experiment.folder());
  const std::string scores = read_text(experiment / "eval.json");

  // Bad input moves nothing.
  const std::string best = experiment / "snapshot/model_best.pth.tar";
  EXPECT_TRUE(ended(experiment.train({"--restart", "distill.teacher_checkpoint=" + best}), 2,
                    {"--restart would move this file"}));
  EXPECT_TRUE(ended(experiment.train({"--restart", "data_loader.batch_size=500"}), 2));
  EXPECT_TRUE(ended(run(Words{"SLURM_RESTART_COUNT=1"} + experiment.command({"--restart"})), 0,
                    {"--restart is ignored", "already finished"}));
  ASSERT_EQ(names_in(experiment.folder()), before);

  const Words other{"model.name=resnet14", "--nproc=2", "data_loader.batch_size=4"};
  ASSERT_TRUE(ended(experiment.train(other + Words{"--restart"}), 0, {"earlier-1"}));
  ASSERT_TRUE(ended(fresh.train(other), 0));
  EXPECT_TRUE(same_run(experiment, fresh));
  std::vector<std::string> moved = before;
  std::erase_if(moved, [](const std::string& name) {
    return name == "data" || name == "notes.txt" || name == ".lock";
  });
  EXPECT_EQ(names_in(experiment / "earlier-1"), moved);
  EXPECT_EQ(read_text(experiment / "earlier-1/eval.json"), scores);
  const Outcome earlier = run({kExecutable, "eval", "--folder", experiment / "earlier-1"});
  ASSERT_TRUE(ended(earlier, 0));
  EXPECT_EQ(Json::parse(earlier.out)["loss"], Json::parse(scores)["loss"]);
  EXPECT_TRUE(ended(experiment.train({"--restart"}), 0, {"earlier-2"}));
}

TEST(Resuming, WithoutTheOverridesShowsTheCommandThatKeepsThem) {
  const TinyExperiment cut;
  const TinyExperiment whole;
  const Words overrides{"model.name=resnet14", "augmentation.scale=[0.5, 1]", "logger_name=it's"};
  ASSERT_TRUE(ended(whole.train(overrides + Words{"solver.epochs=3"}), 0));
  ASSERT_TRUE(ended(cut.train(overrides), 0));
  const Outcome forgetful = cut.train({"solver.epochs=3"});
  ASSERT_TRUE(ended(forgetful, 2, {"was started with", "model.name=resnet14"}));
  std::smatch command;
  ASSERT_TRUE(std::regex_search(forgetful.err, command, std::regex("as it began: trainer(.*)")));
  const Outcome kept = run({"sh", "-c", shell_word(kExecutable) + command[1].str()});
  EXPECT_TRUE(ended(kept, 0, {"Epoch 3/3 done"}));
  EXPECT_THAT(kept.err, Not(HasSubstr("was started with")));
  EXPECT_TRUE(same_run(cut, whole));
}

TEST(TimmFlags, AreAnsweredWithOurKeys) {
  EXPECT_TRUE(ended(run({kExecutable, "--folder", "exp", "--lr", "0.1", "-b", "64", "--amp",
                         "--model=resnet50", "--scale", "0.5", "1", "--output", "runs"}),
                    2,
                    {"--lr, write solver.lr=0.1", "data_loader.batch_size=64", "amp=true",
                     "model.name=resnet50", "augmentation.scale='[0.5,1]'", "--folder DIR"}));
  EXPECT_TRUE(ended(run({kExecutable, "check", "--folder", "exp", "--batch-size", "8"}), 2,
                    {"data_loader.batch_size=8"}));
  EXPECT_TRUE(ended(run({kExecutable, "--folder", "exp", "--nonsense"}), 2, {"--nonsense"}));
}

TEST(Compare, ShowsWhatDiffersAndTheMeanAndSpreadOfFolds) {
  const TinyExperiment experiment;
  fs::remove_all(experiment / "data/val");
  Words folders;
  std::vector<double> losses;
  for (const auto& [fold, rate] : {std::pair{0, 0.05}, {1, 0.05}, {2, 0.05}, {0, 0.01}}) {
    ASSERT_TRUE(ended(experiment.train({"--restart", "data_loader.folds=3",
                                        fmt::format("data_loader.fold={}", fold),
                                        fmt::format("solver.lr={}", rate)}),
                      0));
    losses.push_back(read_json(experiment / "eval.json")["loss"]);
    folders.push_back(experiment / (rate == 0.01 ? "" : fmt::format("earlier-{}", fold + 1)));
  }
  fs::rename(folders[0], experiment / "<b>");
  folders[0] = experiment / "<b>";
  const fs::path page = experiment / "compare.html";
  const Outcome outcome = run(Words{kExecutable, "compare", "--out", page} + folders);
  ASSERT_TRUE(ended(outcome, 0));
  const std::string table = std::regex_replace(outcome.out, std::regex(" +"), " ");
  const at::Tensor of_folds = at::tensor(losses).slice(0, 0, 3);
  for (const std::string& line :
       {std::string("\ndata_loader.fold 0 1 2 0\n"),
        std::string("\nsolver.lr 0.05 0.05 0.05 0.01\n"), std::string("\n3 of 3 folds"),
        fmt::format("\nvalidation loss {:.4f}\n", fmt::join(losses, " ")),
        fmt::format("\nvalidation loss {:.4f} {:.4f}\n", of_folds.mean().item<double>(),
                    of_folds.std().item<double>())})
    EXPECT_THAT(table, HasSubstr(line));
  EXPECT_THAT(table, Not(HasSubstr("model.name")));
  if (has_browser()) {
    EXPECT_THAT(drawn_page(read_text(page)),
                AllOf(HasSubstr("&lt;b&gt;</th>"), HasSubstr("<polyline"), Not(HasSubstr("</b>"))));
  }
  EXPECT_TRUE(ended(run({kExecutable, "compare", experiment / "data"}), 2, {"train for an epoch"}));
}

TEST(Predict, AnswersEachLineOfItsInputAndGivesOneCsvRowAFile) {
  const TinyExperiment experiment(2, 1);
  ASSERT_TRUE(ended(experiment.train(), 0));
  const std::string file = experiment / "data/train/ring/0.png";
  const Outcome served =
      run({"sh", "-c", R"(printf '%s\r\nmissing.png\n%s' "$2" "$2" | "$0" predict --folder "$1" -)",
           kExecutable, experiment.folder(), file});
  EXPECT_TRUE(ended(served, 2, {"1 of the files"}));
  const std::vector<std::string_view> lines = split(trim(served.out), '\n');
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[0], trim(experiment.call({"predict"}, {file}).out));
  EXPECT_THAT(Json::parse(lines[1])["error"].get<std::string>(), HasSubstr("missing.png"));
  EXPECT_EQ(lines[2], lines[0]);

  EXPECT_EQ(std::ranges::count(experiment.call({"predict", "--csv"}, {file}).out, '\n'), 2);
  EXPECT_THAT(experiment.call({"predict", "--csv", "--topk=2"}, {file}).out,
              testing::ContainsRegex(",,[01]\n$"));
}

TEST(BenchPredict, NeedsNoNumberOfClasses) {
  const Outcome timed = TinyExperiment(0, 0).call({"bench", "predict"}, {"--images=9"});
  ASSERT_TRUE(ended(timed, 0));
  EXPECT_EQ(Json::parse(timed.out)["images"], 16);
}

TEST(Check, SaysEachThingOnceAndShowsBlackAsBlack) {
  const TinyExperiment experiment(2, 1);
  for (const auto& file : fs::recursive_directory_iterator(experiment / "data/train")) {
    if (file.is_regular_file()) save_image(file, Image({40, 40}, {0, 0, 0}));
  }
  write_text(experiment / "data/train/ring/notes.txt", "");
  const Outcome checked = experiment.call({"check", "--deep"}, {"finetune.probe=first"});
  ASSERT_TRUE(ended(checked, 0, {"notes.txt, one of the files that"}));
  const std::vector<std::string_view> lines = split(checked.err, '\n');
  EXPECT_EQ(std::set(lines.begin(), lines.end()).size(), lines.size());
  EXPECT_EQ(
      tensor_of(decode_image(read_text(experiment / "check-batch.jpg"), {})).max().item<int>(), 0);
}

}  // namespace
}  // namespace trainer::test
