#include "support/experiment.h"
#include "trainer/core/text.h"

namespace trainer::test {
namespace {

TEST(Report, DrawsItselfInABrowserAndKeepsNamesAsText) {
  if (run({"chromium", "--version"}).code != 0) GTEST_SKIP() << "no chromium";
  const TinyExperiment experiment;
  for (const char* split : {"data/train", "data/val"}) {
    fs::rename(experiment / split / "moon", experiment / split / "<b>&\"x");
    fs::rename(experiment / split / "ring", experiment / split / "<!--<script>");
  }
  ASSERT_TRUE(ended(experiment.train(), 0, {"report.html"}));
  const std::string written = read_text(experiment / "report.html");
  fs::remove(experiment / "report.html");
  ASSERT_TRUE(ended(experiment.call({"report"}), 0));
  EXPECT_EQ(read_text(experiment / "report.html"), written);

  const TempDir alone;
  write_text(alone / "report.html", written);
  const Outcome browser = run(
      {"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
       "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + (alone / "profile").string(),
       "--dump-dom", "file://" + (alone / "report.html").string()});
  ASSERT_TRUE(ended(browser, 0));
  // What the script has added.
  const std::string page = browser.out.substr(browser.out.rfind("</script>"));
  for (const char* part :
       {">&lt;b&gt;&amp;\"x</td>", ">&lt;!--&lt;script&gt;</td>", "<polyline",
        "class=\"matrix few\"", "src=\"data:image/jpeg;base64,/9j/", "Data wait"})
    EXPECT_THAT(page, HasSubstr(part));
  EXPECT_THAT(page, Not(HasSubstr("</b>")));
}

TEST(Report, ItsConfusionsAddUpToTheBestModelsScores) {
  const TinyExperiment experiment(8, 5);
  EXPECT_TRUE(ended(experiment.call({"report"}), 2, {"train for an epoch"}));
  ASSERT_TRUE(ended(experiment.train({"--nproc=2", "solver.epochs=3", "model.model_ema=true",
                                      "model.model_ema_decay=0.5"}),
                    0));
  const Json errors = Json::parse(read_text(experiment / "mistakes.json"));
  const BestModel best = experiment.snapshot().state.best;
  EXPECT_EQ(errors["epoch"], best.epoch);
  std::vector<int64_t> predicted(6);
  std::vector<int64_t> correct(6);
  for (const Json& cell : errors["confusions"]) {
    predicted[cell[1]] += cell[2].get<int64_t>();
    if (cell[0] == cell[1]) correct[cell[0]] = cell[2];
  }
  EXPECT_EQ(predicted, best.evaluation.predicted);
  EXPECT_EQ(correct, best.evaluation.correct);
  EXPECT_GE(errors["mistakes"].at(0)["probability"], errors["mistakes"].back()["probability"]);
}

TEST(TensorBoard, ItsOwnReaderReturnsEachEpochsValuesOnce) {
  if (run({python(), "-c", "import tensorboard"}).code != 0) GTEST_SKIP() << "no tensorboard";
  const TinyExperiment experiment;
  for (const Words& leg :
       {Words{}, {"solver.epochs=3"}, {"solver.epochs=4", "solver.start_epoch=2"}})
    ASSERT_TRUE(ended(experiment.train(leg), 0));
  const Json events =
      Json::parse(ask_oracle("files.read_events", {{"folder", experiment / "tensorboard"}}).text());
  const Summary summary = experiment.summary();
  for (const auto& [tag, column] :
       {std::pair{"train/loss", "train_loss"}, {"eval/top1", "eval_top1"}, {"lr", "lr"}}) {
    ASSERT_EQ(events.at(tag).size(), 4);
    for (int epoch = 0; epoch < 4; ++epoch) {
      EXPECT_EQ(events[tag][epoch][0], epoch);
      EXPECT_FLOAT_EQ(events[tag][epoch][1].get<float>(),
                      static_cast<float>(summary[epoch].at(column)));
    }
  }
}

}  // namespace
}  // namespace trainer::test
