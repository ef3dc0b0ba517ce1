#include "dataset/corrections.h"
#include "support/browser.h"
#include "support/coloured.h"

namespace trainer::test {
namespace {

constexpr const char* kHostile = "=<img src=x onerror=\"document.title='hit'\">, b";
constexpr const char* kShownPath =
    "document.querySelector('dialog > p').textContent.split(': ').slice(1).join(': ')";

// What the steps that are "value" gave.
std::vector<std::string> use_page(const fs::path& page, const std::vector<Words>& steps) {
  std::vector<std::string> values;
  for (const Json& result :
       Json::parse(ask_oracle("browser.use", {{"page", page}, {"steps", steps}}).text())) {
    if (!result.is_null()) values.push_back(result);
  }
  return values;
}

TEST(LabellingPages, WhatIsCorrectedInABrowserIsWhatTheNextRunTrainsOn) {
  if (!has_browser()) GTEST_SKIP() << "no chromium";
  ColouredExperiment experiment;
  experiment.add("train", 12);
  experiment.add("val", 3);
  experiment.put(fmt::format("train/red/{}.png", kHostile),
                 ColouredExperiment::picture("blue", 100));
  fs::rename(experiment / "data/train/blue", experiment / "data/train" / kHostile);
  fs::rename(experiment / "data/val/blue", experiment / "data/val" / kHostile);
  experiment.put("val/red/wrong.png", ColouredExperiment::picture("blue", 101));
  const Words probe{"finetune.probe=only"};
  ASSERT_TRUE(ended(experiment.train(probe), 0));
  const std::string before = read_text(experiment / "out_of_fold.csv");

  // By keyboard, in the report.
  const auto shown =
      use_page(experiment / "report.html", {{"click", "figure.sample[title$='wrong.png']"},
                                            {"press", "d"},
                                            {"press", "Escape"},
                                            {"click", "figure.sample[title$='wrong.png']"},
                                            {"press", "u"},
                                            {"press", "1"},
                                            {"press", "s"},
                                            {"value", "document.title"}});
  EXPECT_NE(shown.at(0), "hit");
  fs::rename(experiment / "corrections.csv", experiment / "first.csv");
  const Words first =
      probe + Words{"data_loader.corrections=" + (experiment / "first.csv").string()};

  // By mouse, on pictures that have no labels. The saved file keeps the earlier row.
  fs::create_directory(experiment / "new");
  for (int i = 0; i < 3; ++i)
    save_image(experiment / fmt::format("new/{}.png", i),
               ColouredExperiment::picture("red", 200 + i));
  ASSERT_TRUE(ended(experiment.call({"predict", "--page", experiment / "label.html"},
                                    first + Words{experiment / "new"}),
                    0));
  const auto order = use_page(experiment / "label.html", {{"click", "figure.sample"},
                                                          {"value", kShownPath},
                                                          {"click", "dialog button", "Drop"},
                                                          {"value", kShownPath},
                                                          {"click", "dialog button", "Confirm"},
                                                          {"value", kShownPath},
                                                          {"press", "e"},
                                                          {"type", kHostile},
                                                          {"press", "Enter"},
                                                          {"click", "dialog button", "Close"},
                                                          {"click", ".bar button"}});
  fs::rename(experiment / "corrections.csv", experiment / "second.csv");
  const Words second =
      probe + Words{"data_loader.corrections=" + (experiment / "second.csv").string()};

  ASSERT_TRUE(ended(experiment.call({"check", "--deep"}, second), 0));
  const auto last =
      use_page(experiment / "check.html",
               {{"click", "figure.sample[title*='/red/=']"},
                {"click", "dialog button", kHostile},
                {"click", "dialog button", "Save"},
                {"value", "document.title + document.querySelectorAll('img[src=x]').length"}});
  EXPECT_EQ(last.at(0), "A deep check of the data0");
  std::vector<std::tuple<std::string, std::string, bool>> rows;
  for (const Correction& row : read_corrections(experiment / "corrections.csv"))
    rows.emplace_back(row.path, row.label, row.drops);
  EXPECT_EQ(rows, (decltype(rows){{"val/red/wrong.png", kHostile, false},
                                  {order.at(0), "red", true},
                                  {order.at(1), "red", false},
                                  {order.at(2), kHostile, false},
                                  {fmt::format("train/red/{}.png", kHostile), kHostile, false}}));

  ASSERT_TRUE(ended(experiment.train(probe + Words{"data_loader.corrections=" +
                                                   (experiment / "corrections.csv").string()}),
                    0, {"Data: 27 training and 7 validation", "fitted again"}));
  const std::string after = read_text(experiment / "out_of_fold.csv");
  EXPECT_THAT(before, HasSubstr(", b.png\",1,"));
  EXPECT_THAT(after, AllOf(HasSubstr(", b.png\",0,"), HasSubstr(order[1] + "\",1,"),
                           HasSubstr(order[2] + "\",0,"), Not(HasSubstr(order[0]))));
  EXPECT_EQ(read_text(experiment / "earlier-1/out_of_fold.csv"), before);
  EXPECT_TRUE(fs::exists(experiment / "data/val/red/wrong.png"));
}

TEST(LabellingPages, AProbesReportLeadsWithTheScoreThatSuitsUnevenClasses) {
  if (!has_browser()) GTEST_SKIP() << "no chromium";
  ColouredExperiment experiment;
  experiment.add("train", 10);
  experiment.add("val", 2);
  for (int i = 0; i < 6; ++i)
    experiment.put(fmt::format("val/red/more{}.png", i),
                   ColouredExperiment::picture("red", 100 + i));
  EXPECT_TRUE(succeeded_without(experiment.train({"finetune.probe=only"}), "top-5"));
  const std::string page = drawn_page(read_text(experiment / "report.html"));
  EXPECT_THAT(page, testing::ContainsRegex(
                        "Is it good\\?</h2><div[^>]*><section><p>Expected balanced accuracy"));
  // Wilson's interval for 2 of 2 begins at 34.2%.
  for (const char* part :
       {"Baseline</p><div class=\"figure\">50.0%", "Cross-validated top-1", "34.2% to 100.0%"})
    EXPECT_THAT(page, HasSubstr(part));
  for (const char* part : {"op-5", "est epoch"}) EXPECT_THAT(page, Not(HasSubstr(part)));
}

}  // namespace
}  // namespace trainer::test
