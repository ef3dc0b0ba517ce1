#include "dataset/class_map.h"
#include "dataset/sources/label_table.h"
#include "dataset/sources/video_list.h"
#include "support/download.h"
#include "support/experiment.h"
#include "support/tables.h"

// Training does what the keys say, and names the key where the data looks like something else.

namespace trainer::test {
namespace {

TEST(OddData, GetsAWarningThatNamesTheKey) {
  const TinyExperiment experiment;
  const fs::path data = experiment / "data";
  const auto warns = [&](const Words& overrides, const Words& texts) {
    return ended(experiment.call({"check"}, overrides), 0, texts);
  };
  fs::create_directories(data / "train/test/ring");
  fs::rename(data / "train/ring/0.png", data / "train/test/ring/0.png");
  EXPECT_TRUE(warns(
      {}, {"folder 'test' is named like a split", "data_loader.class_from=path keeps them apart"}));
  fs::rename(data / "train/test/ring/0.png", data / "train/test/0.png");
  EXPECT_TRUE(warns({}, {"the class 'test'", "data_loader.train_split"}));

  std::string table = "path,label,split\n";
  for (int i = 0; i < 8; ++i)
    table += fmt::format("train/disc/{0}.png,{1},train\ntrain/moon/{0}.png,#N/A,test\n", i, i % 2);
  write_text(experiment / "all.csv", table);
  fs::remove_all(data / "val");
  EXPECT_TRUE(warns(
      {"data_loader.holdout=0.2", "data_loader.label_file=" + (experiment / "all.csv").string()},
      {"data_loader.split_column", "data_loader.blank_label=ignore"}));
}

TEST(OddData, OneClassIsRefused) {
  const TinyExperiment experiment;
  const Words one{"data_loader.ignore=['[cdmst][!ra]*', cross, triangle]"};
  EXPECT_TRUE(ended(experiment.call({"check"}, one), 2, {"only the class 'ring'"}));
  EXPECT_TRUE(ended(experiment.train(one), 2, {"only the class 'ring'"}));
}

TEST(OddData, AClassMapMayNameSomeFoldersAndGiveThemTitles) {
  const TinyExperiment experiment;
  write_text(experiment / "map.txt", "ring a round band, hollow\ndisc a round plate\n");
  const Words mapped{"data_loader.class_map=" + (experiment / "map.txt").string()};
  EXPECT_TRUE(ended(experiment.train(mapped), 2, {"map.txt", "data_loader.mapped_only=true"}));
  ASSERT_TRUE(ended(experiment.train(mapped + Words{"data_loader.mapped_only=true"}), 0,
                    {"16 training and 4 validation", "32 samples of classes"}));
  EXPECT_THAT(experiment.snapshot().state.classes, ElementsAre("ring", "disc"));
  EXPECT_THAT(
      experiment.call({"predict", experiment / "data/val/ring"}).out,
      AllOf(HasSubstr(R"("label":"ring")"), HasSubstr(R"("title":"a round band, hollow")")));
}

TEST(OddData, AClassMapMayHaveATitleOrCommentsOrBeJson) {
  for (const char* text : {"Animal classes\nzebra\nant\nbee\n", "Our zoo\n\nzebra\nant\nbee\n",
                           "Zoo\n=====\nzebra\nant\nbee",
                           "# in the order of training\nzebra  # striped\n// old: ape\nant\nbee",
                           R"(["zebra", "ant", "bee"])", R"({"ant": 1, "bee": 2, "zebra": 0})",
                           R"({"id2label": {"2": "bee", "0": "zebra", "1": "ant"}})"})
    EXPECT_THAT(parse_class_map(text, "map"), ElementsAre("zebra", "ant", "bee")) << text;
  EXPECT_THAT(parse_class_map("#1\n#2\n#3", "map"), ElementsAre("#1", "#2", "#3"));
  EXPECT_THAT(refusal([] { parse_class_map(R"({"a": 0,)", "map"); }), HasSubstr("not valid JSON"));
}

TEST(OddData, NoRowOfATableVanishes) {
  EXPECT_THAT(
      refusal([] { parse_label_file("a.jpg,x\nb.jpg,\"y\nc.jpg,x\nd.jpg,y\"\ne.jpg,x", "list"); }),
      AllOf(HasSubstr("list:2"), HasSubstr("line 4")));
  EXPECT_THAT(
      parse_label_file("path,label,note\na.jpg,x,\"two\nlines\"\nb.jpg,y,", "list").samples.paths,
      ElementsAre("a.jpg", "b.jpg"));
  EXPECT_THAT(parse_label_file("a.heic,x\nb.pdf,y\nc.jpg,x", "list").samples.paths,
              ElementsAre("a.heic", "b.pdf", "c.jpg"));
  EXPECT_THAT(parse_label_file("a.pdf,x\nb.pdf,y\nc.jpg,x", "list").samples.paths,
              ElementsAre("a.pdf", "b.pdf", "c.jpg"));
  EXPECT_THAT(parse_video_list("Clips 2024\na.mp4 0\nb.mp4 1", "list").labels, ElementsAre(0, 1));
}

TEST(OddData, ALineBeyondTheLimitIsRefused) {
  const std::string text = "a.jpg,x\n" + std::string((4 << 20) + 1, ',');
  const auto is_refused = AllOf(HasSubstr("list:2"), HasSubstr("limit of 4 MiB"));
  EXPECT_THAT(refusal([&] { parse_label_file(text, "list"); }), is_refused);
  EXPECT_THAT(refusal([&] { parse_class_map(text, "list"); }), is_refused);
  EXPECT_THAT(refusal([&] { parse_video_list(text, "list"); }), is_refused);
}

TEST(OddData, CopiesOfAPhotoStayOnOneSideOfOurSplits) {
  Download download;
  for (const Download::File& file : download.pictures("{0}/{1}.jpg", {"cat", "dog"}, 20))
    fs::copy(download.data() / file.path,
             download.data() / file.label / (file.stem() + " copy.jpg"));
  for (const char* division : {"data_loader.holdout=0.3", "data_loader.folds=3"}) {
    const DataSpec spec = data_spec(download.config({division}));
    const Splits splits = divided(spec);
    ASSERT_GE(splits.val.paths.size(), 20);
    for (int64_t held = 0; held < std::ssize(splits.val.paths); ++held) {
      for (int64_t kept = 0; kept < std::ssize(splits.train.paths); ++kept)
        ASSERT_NE(splits.val.read(held), splits.train.read(kept)) << division;
    }
  }
}

}  // namespace
}  // namespace trainer::test
