#include "core/text.h"
#include "dataset/split/splitting.h"
#include "support/browser.h"
#include "support/coloured.h"
#include "support/paths.h"

// Splits that neither leak nor move, and results that are never stale, through the executable.

namespace trainer::test {
namespace {

const Words only_probe{"finetune.probe=only"};
const Words quarter{"data_loader.holdout=0.25"};

// Four versions of each of 24 pictures, whose names and classes say nothing.
void add_bursts(const ColouredExperiment& experiment) {
  Rng rng = test_rng(0);
  for (int burst = 0; burst < 24; ++burst) {
    const Image picture = blotches(burst);
    const std::array versions{
        stretched(picture, {90, 120}), picture.crop({12, 4, 100, 140}), tilted(picture, 8),
        image_of(tensor_of(picture).rot90(burst, {0, 1}).flip(1).contiguous())};
    for (const Image& version : versions)
      experiment.put(
          fmt::format("{}/{:08}x{}.jpg", burst % 2 == 0 ? "a" : "b", rng.below(100'000'000), burst),
          version);
  }
}

TEST(Relatives, StayTogetherWithAndWithoutFeaturesAndOnTwoRanks) {
  const TinyExperiment source;
  ASSERT_TRUE(ended(source.train({"solver.epochs=1"}), 0));
  const Words pretrained =
      only_probe + Words{"model.initial_checkpoint=" + (source / "snapshot/last.pth.tar").string()};
  for (const Words& recipe :
       {Words{"solver.epochs=1"}, pretrained, pretrained + Words{"--nproc", "2"}}) {
    const ColouredExperiment experiment;
    add_bursts(experiment);
    ASSERT_TRUE(ended(experiment.train(recipe + quarter), 0, {"groups of relatives"}));
    std::set<std::tuple<std::string, std::string, Split>> places;
    std::set<std::string> groups;
    for (const auto& [name, row] : experiment.split()) {
      places.emplace(name.substr(9), row.group, row.split);
      groups.insert(row.group);
    }
    EXPECT_EQ(places.size(), 24);
    // These features are poor, and may take two bursts for one.
    EXPECT_GE(groups.size(), recipe.size() == 1 ? 24 : 22);
    const Json interval = read_json(experiment / "eval.json")["estimate"]["intervals"]["top1"];
    EXPECT_LT(interval[0], 50);
    EXPECT_GT(interval[1], 50);
  }
}

TEST(Relatives, OfTrainingDoNotCountInTheUsersSplits) {
  ColouredExperiment experiment;
  experiment.add("train", 10);
  experiment.add("val", 4);
  experiment.add("test", 3);
  for (const char* path : {"val/blue/copy.jpg", "test/blue/copy.jpg"})
    experiment.put(path,
                   stretched(ColouredExperiment::picture("red", path[0] == 'v' ? 0 : 1), {48, 64}));
  ASSERT_TRUE(ended(experiment.train(only_probe), 0,
                    {"1 of the validation images", "1 of the test images"}));
  for (const Json& scores :
       {read_json(experiment / "eval.json"), Json::parse(experiment.call({"eval"}).out)}) {
    EXPECT_EQ(scores["samples"], 8);
    EXPECT_EQ(scores["top1"], 100);
    EXPECT_NEAR(scores["with_leaked"]["top1"], 800.0 / 9, 1e-6);
  }
  EXPECT_EQ(read_json(experiment / "test.json")["leaked"], 1);
  EXPECT_THAT(read_text(experiment / "predictions.csv"), HasSubstr(R"(copy.jpg",0,1,)"));
}

TEST(RecordedSplit, AddingCorrectingOrRemovingPhotosMovesNone) {
  ColouredExperiment experiment;
  experiment.add(".", 16);
  ASSERT_TRUE(ended(experiment.train(only_probe + quarter), 0, {"Comparing 32 images"}));
  EXPECT_TRUE(succeeded_without(experiment.train(only_probe + quarter), "Comparing"));
  const auto before = experiment.split();
  for (const auto& [name, row] : before) {
    const fs::path file = experiment / "data" / row.path;
    if (std::stoi(name) % 4 == 0) fs::remove(file);
    if (std::stoi(name) < 16 && std::stoi(name) % 4 == 1)
      fs::rename(file, experiment / "data/blue" / name);
    if (std::stoi(name) % 4 == 2)
      experiment.put(fmt::format("red/like{}", name),
                     stretched(decode_image(read_text(file)), {45, 60}));
  }
  experiment.add(".", 8);
  ASSERT_TRUE(ended(experiment.train(only_probe + quarter), 0, {"fitted again"}));
  int held = 0;
  for (const auto& [name, row] : experiment.split()) {
    const auto earlier = before.find(name.starts_with("like") ? name.substr(4) : name);
    EXPECT_TRUE(earlier == before.end() || earlier->second.split == row.split) << name;
    held += row.split == Split::kVal ? 1 : 0;
  }
  EXPECT_NEAR(held, 12, 3);
  const Json result = read_json(experiment / "eval.json");
  EXPECT_EQ(result["estimate"]["samples"], 48);
  EXPECT_EQ(std::ranges::count(read_text(experiment / "out_of_fold.csv"), '\n'), 1 + 48 - held);
}

TEST(RecordedSplit, IsWhatEvalScoresWhateverTheConfigSays) {
  ColouredExperiment experiment;
  experiment.add("train", 9);
  experiment.add("val", 2);
  ASSERT_TRUE(
      ended(experiment.train({"data_loader.folds=3", "data_loader.fold=2", "solver.epochs=1"}), 0));
  experiment.add("train", 4);
  const Outcome outcome = experiment.call({"eval"});
  EXPECT_TRUE(ended(outcome, 0, {"8 files that the run's split.csv does not list"}));
  EXPECT_EQ(Json::parse(outcome.out)["loss"], read_json(experiment / "eval.json")["loss"]);
}

TEST(RecordedSplit, OfARunFromBeforeTheRecordsIsTheOneThatItHad) {
  const ColouredExperiment experiment;
  add_bursts(experiment);
  ASSERT_TRUE(ended(experiment.train(quarter + Words{"solver.epochs=1"}), 0));
  Snapshot old = experiment.snapshot();
  old.state.validation_content.clear();
  std::string bytes;
  write_snapshot(old, [&](std::string_view part) { bytes += part; });
  fs::remove_all(experiment / "snapshot");
  fs::remove(experiment / "split.csv");
  write_text(experiment / "snapshot/last.pth.tar", bytes);
  ASSERT_TRUE(ended(experiment.train(quarter), 0,
                    {"holdout leaks; --restart", "on the earlier validation set"}));
  auto [classes, all] = label_by_folder("", find_files(experiment / "data", Media::kImages));
  for (const std::string& path : take_samples(all, choose_holdout(all, 0.25)).paths)
    EXPECT_EQ(experiment.split().at(fs::path(path).filename()).split, Split::kVal);
  EXPECT_TRUE(
      succeeded_without(experiment.train(quarter + Words{"--restart"}), "relatives in training"));
}

TEST(NothingStale, AProbeAndItsTestFollowTheFilesUnderTheSameNames) {
  ColouredExperiment experiment;
  for (const char* split : {"train", "val", "test"}) experiment.add(split, 5);
  ASSERT_TRUE(ended(experiment.train(only_probe), 0, {"Test: top-1 100.00%"}));
  const auto recolour = [&](const std::string& split) {
    for (const std::string& path : find_files(experiment / "data" / split, Media::kImages))
      experiment.put(fs::path(split) / path,
                     ColouredExperiment::picture(path.starts_with("red") ? "blue" : "red",
                                                 100 + std::stoi(fs::path(path).stem())));
  };
  recolour("test");
  EXPECT_TRUE(ended(experiment.train(only_probe), 0, {"already fitted", "Test: top-1 0.00%"}));
  recolour("train");
  EXPECT_TRUE(ended(experiment.train(only_probe), 0, {"fitted again", "Test: top-1 100.00%"}));
  fs::remove_all(experiment / "data/test");
  ASSERT_TRUE(ended(experiment.train(only_probe), 0));
  EXPECT_TRUE(fs::exists(experiment / "test.json"));
  experiment.add("train", 1);
  ASSERT_TRUE(ended(experiment.train(only_probe), 0));
  EXPECT_FALSE(fs::exists(experiment / "test.json"));
}

TEST(NothingStale, CompareSaysWhenTheSameNamesAreOtherPictures) {
  std::array<ColouredExperiment, 2> runs;
  for (ColouredExperiment& experiment : runs) {
    for (const char* split : {"train", "val", "test"}) experiment.add(split, 3);
  }
  runs[1].put("test/red/12.png", ColouredExperiment::picture("red", 50));
  for (const ColouredExperiment& experiment : runs)
    ASSERT_TRUE(ended(experiment.train(only_probe), 0));
  const Outcome outcome = run(
      {kExecutable, "compare", runs[0].folder(), runs[1].folder(), "--out", runs[0] / "both.html"});
  EXPECT_TRUE(ended(outcome, 0, {"was tested on other files"}));
  EXPECT_THAT(outcome.err, Not(HasSubstr("validated on other")));
  EXPECT_THAT(read_text(runs[0] / "both.html"), HasSubstr("was tested on other files"));
}

TEST(Flagging, FollowsThePromiseAndIsChosenAnewWithoutTraining) {
  ColouredExperiment experiment;
  experiment.add("train", 12);
  experiment.add("val", 4);
  experiment.add("test", 3);
  const Words blue = only_probe + Words{"eval.normal_class=blue"};
  EXPECT_TRUE(ended(experiment.train(only_probe + Words{"eval.normal_class=bleu"}), 2,
                    {"nearest is 'blue'"}));
  EXPECT_TRUE(ended(experiment.train(blue + Words{"eval.max_miss_rate=0.05"}), 0,
                    {"too few samples to promise", "takes 59", "there are 16"}));
  ASSERT_TRUE(ended(experiment.train(blue + Words{"eval.max_miss_rate=0.2"}), 0,
                    {"at most 20%", "False alarms: 0.0% (95% interval 0.0% to 19.4%)"}));
  EXPECT_EQ(read_json(experiment / "test.json")["false_alarm_rate"], 0);
  const std::string lines = experiment.call({"predict", experiment / "data/val"}).out;
  for (const std::string_view line : split(trim(lines), '\n')) {
    const Json answer = Json::parse(line);
    EXPECT_EQ(answer["flagged"], answer["top"][0]["label"] == "red");
  }
  EXPECT_TRUE(ended(experiment.call({"predict", experiment / "data/val", "eval.normal_class=red"}),
                    2, {"is for the class 'blue'"}));
  if (has_browser()) {
    EXPECT_THAT(
        drawn_page(read_text(experiment / "report.html")),
        AllOf(HasSubstr("<h3>Misses against false alarms"), HasSubstr("Expected top-1</p>")));
  }

  const Words tuned{"--restart", "solver.epochs=1"};
  ASSERT_TRUE(ended(experiment.train(tuned), 0));
  EXPECT_FALSE(fs::exists(experiment / "operating_point.json"));
  EXPECT_TRUE(ended(experiment.train({"solver.epochs=1", "eval.normal_class=red"}), 0,
                    {"already finished", "False alarms"}));
}

}  // namespace
}  // namespace trainer::test
