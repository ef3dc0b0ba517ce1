#include <regex>

#include "core/text.h"
#include "support/browser.h"
#include "support/experiment.h"
#include "support/labelled.h"

namespace trainer::test {
namespace {

TEST(Report, DrawsItselfInABrowserAndKeepsNamesAsText) {
  if (!has_browser()) GTEST_SKIP() << "no chromium";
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

  const std::string page = drawn_page(written);
  for (const char* part :
       {">&lt;b&gt;&amp;\"x</td>", ">&lt;!--&lt;script&gt;</td>", "<polyline",
        "class=\"matrix few\"", "src=\"data:image/jpeg;base64,/9j/", "Data wait", "Loss by step",
        "Reliability", "Setting unsure cases aside", "alt=\"heat map\"", ">solver.lr</td>"})
    EXPECT_THAT(page, HasSubstr(part));
  EXPECT_THAT(page, Not(HasSubstr("</b>")));

  // Clicks the first cell that holds mistakes.
  std::string clicking = written;
  clicking.insert(clicking.rfind("</script>"),
                  R"(document.querySelector("td[style*='224 90 26']").click();)");
  const Json confusions = read_json(experiment / "mistakes.json")["confusions"];
  const Json cell =
      *std::ranges::find_if(confusions, [](const Json& one) { return one[0] != one[1]; });
  const std::string clicked = drawn_page(clicking);
  std::smatch heading;
  ASSERT_TRUE(std::regex_search(clicked, heading,
                                std::regex("mistakes of [^<]* taken for [^<]*: (\\d+)<")));
  EXPECT_EQ(heading[1], cell[2].dump());
}

TEST(Report, ShowsEachTasksOwnScoresAndMistakes) {
  if (!has_browser()) GTEST_SKIP() << "no chromium";
  for (const auto& [task, parts] :
       {std::pair{"multilabel",
                  Words{"Test mAP", ">Threshold<", "Precision and recall", ">small</td>"}},
        {"regression", {"Test MAE", "Targets, weakest first", "true value", ">year</td>"}}}) {
    const TinyExperiment experiment;
    ASSERT_TRUE(
        ended(experiment.train(label_for(task, experiment / "data") + Words{"solver.lr=0.01"}), 0));
    std::string page = drawn_page(read_text(experiment / "report.html"));
    // A picture's base64 may spell anything.
    for (size_t start = 0; (start = page.find("base64,")) != std::string::npos;)
      page.erase(start, page.find('"', start) - start);
    for (const std::string& part : parts + Words{"Largest mistakes", "95% interval", "Data wait"})
      EXPECT_THAT(page, HasSubstr(part));
    for (const char* part : {"op-1", "undefined", "NaN"}) EXPECT_THAT(page, Not(HasSubstr(part)));
  }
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

TEST(TensorBoard, HasTheLossScaleInFloat16) {
  const TinyExperiment experiment(2, 1);
  ASSERT_TRUE(ended(experiment.train({"amp=true", "amp_dtype=float16"}), 0));
  const Json events = Json::parse(
      ask_oracle("files.read_events", {{"folder", experiment / "tensorboard/steps"}}).text());
  EXPECT_EQ(events.at("step/loss_scale").back()[1].get<float>(),
            experiment.snapshot().scaler.at(0).second.item<float>());
}

TEST(TensorBoard, HasEachLogStepOnceThoughTheRunWentBack) {
  if (run({python(), "-c", "import tensorboard"}).code != 0) GTEST_SKIP() << "no tensorboard";
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train({"solver.save_ckpt_freq=1"}), 0));
  ASSERT_TRUE(ended(
      experiment.train(
          {"solver.lr=0.2", "model.resume=" + (experiment / "snapshot/epoch-1.pth.tar").string()}),
      0));
  const Json events = Json::parse(
      ask_oracle("files.read_events", {{"folder", experiment / "tensorboard/steps"}}).text());
  for (const char* tag : {"step/loss", "step/lr", "step/grad_norm", "step/top1"})
    ASSERT_EQ(events.at(tag).size(), 12) << tag;
  double loss = 0;
  for (int update = 6; update < 12; ++update)
    loss += events["step/loss"][update][1].get<double>() / 6;
  EXPECT_NEAR(loss, experiment.summary().at(1).at("train_loss"), 1e-5);
  double top1 = 0;
  for (int update = 6; update < 12; ++update)
    top1 += events["step/top1"][update][1].get<double>() / 6;
  EXPECT_NEAR(top1, experiment.summary().at(1).at("train_top1"), 1e-4);
  EXPECT_FALSE(events.contains("step/loss_scale"));
  const std::string steps = read_text(experiment / "steps.csv");
  const std::vector<std::string_view> rows = split(trim(steps), '\n');
  ASSERT_EQ(rows.size(), 13);
  EXPECT_NEAR(parse_number<double>(split(rows[12], ',')[1]).value_or(0), events["step/loss"][11][1],
              1e-5);
  EXPECT_FLOAT_EQ(events["step/lr"][11][1].get<float>(),
                  static_cast<float>(experiment.summary().at(1).at("lr")));
}

}  // namespace
}  // namespace trainer::test
