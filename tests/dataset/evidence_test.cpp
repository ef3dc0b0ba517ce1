#include "support/download.h"
#include "support/paths.h"

// init guesses only on evidence, and otherwise says what it saw.

namespace trainer::test {
namespace {

// NOLINTNEXTLINE(misc-multiple-inheritance): some tests need further downloads beside their own
class Guesses : public testing::Test, public Download {
 protected:
  void copy(const std::string& from, const std::string& to) const {
    const TempDir between;
    fs::copy(data() / from, between.path(), fs::copy_options::recursive);
    fs::create_directories(data() / to);
    fs::copy(between.path(), data() / to, fs::copy_options::recursive);
  }
};

TEST_F(Guesses, ARowsNumberNeverStandsInForAFileThatIsNotThere) {
  const auto files = pictures("images/IMG_{1:04}.jpg");
  for (const auto& [header, row] : {std::pair{"id,filename,label", "{1},a{1}f.jpg,{0}"},
                                    {"id,image_id,label", "{1},a{1}f,{0}"},
                                    {",hash,label", "{1},a{1}f,{0}"},
                                    {"id,url,label", "{1},https://example.com/a{1}f.jpg,{0}"}}) {
    table("labels.csv", header, row, files);
    EXPECT_THAT(refused(), HasSubstr("labels.csv: it names files such as 'a15f")) << header;
  }
  table("labels.csv", "id,label", "{1},{0}", files);
  EXPECT_EQ(labels(), labels_of(files));

  Download numbered;
  const auto saved = numbered.pictures("images/{1}.jpg");
  numbered.table("labels.csv", "id,url,label", "{1},https://example.com/a{1}f.jpg,{0}", saved);
  EXPECT_EQ(numbered.labels(), labels_of(saved));
  numbered.table("labels.csv", "id,file,label", "{1},a{1}f.jpg,{0}", saved);
  EXPECT_THAT(numbered.refused(), HasSubstr("data_loader.path_column=id"));
  EXPECT_EQ(numbered.labels({"data_loader.path_column=id"}), labels_of(saved));
}

TEST_F(Guesses, LabelsThatTakeTurnsInALongTableAreLabels) {
  const auto pets = pictures("images/{1}.jpg", {"cat", "dog"}, 2);
  std::vector<File> rows;
  rows.reserve(2400);
  for (int i = 0; i < 2400; ++i) rows.push_back(pets[2 * (i % 2) + i / 2 % 2]);
  table("labels.csv", "path,label", "{4},{0}", rows);
  EXPECT_EQ(labels(), labels_of(pets));
}

TEST_F(Guesses, PathsGiveNoClassesBecauseTheLabelsCouldNotBeRead) {
  pictures("images/{0}_{1}.jpg", {"left", "right"});
  write_text(data() / "labels.mat", "MATLAB");
  EXPECT_THAT(refused(),
              AllOf(HasSubstr("labels.mat: MATLAB files"), HasSubstr("class_from=name")));
  EXPECT_EQ(reading({"data_loader.class_from=name"}), "classification: left,right; 16+0+0");

  Download folders;
  auto files = folders.pictures("{0}/{1}.jpg", {"monday", "friday"});
  folders.table("labels.csv", "file,label", "x{2},{0}", files);
  EXPECT_EQ(folders.reading(), "classification: friday,monday; 16+0+0");
  folders.table("labels.csv", "file,label", "x{2},cat", files);
  EXPECT_THAT(folders.refused(), HasSubstr("labels.csv: it names files such as 'x15.jpg'"));
}

TEST_F(Guesses, OneStrayFileTurnsNoDetectionOff) {
  for (const char* stray : {"figure.png", "docs/figure.png", "a/b/c/figure.jpg", "0.png"}) {
    Download tiles;
    for (const File& photo : tiles.pictures("{0}/Imgs/{1}.jpg"))
      tiles.put(fs::path(photo.path).replace_extension("png"), Image({16, 12}, {2, 2, 2}));
    tiles.put(stray, noise_image({16, 12}, 99));
    tiles.put(fs::path(stray).replace_extension("jpg"), noise_image({16, 12}, 99));
    EXPECT_EQ(tiles.reading(), "classification: cat,dog; 16+0+0") << stray;
  }
  for (const char* stray : {"train/preview.jpg", "train/IMG_7.jpg", "logo.png"}) {
    Download named;
    named.pictures("train/{0}.{1}.jpg");
    named.put(stray, noise_image({16, 12}, 99));
    EXPECT_EQ(named.reading(), "classification: cat,dog; 16+0+0") << stray;
  }
  pictures("train/{0}/{1}.jpg");
  pictures("val/{0}/{1}.jpg", {"cat", "dog"}, 4);
  pictures("{0}.jpg", {"val/preview", "train/fox/only", "train/cat/more/one"}, 1);
  EXPECT_EQ(reading(), "classification: cat,dog,fox; 18+8+0");
}

TEST_F(Guesses, AGivenTaskOrSplitIsObeyed) {
  table("labels.csv", "path,dents,cracks", "{4},{0}",
        pictures("images/{1}.jpg", {"0,1", "1,1", "1,0"}, 6));
  EXPECT_EQ(reading(), "multilabel: dents,cracks; 18+0+0");
  EXPECT_EQ(reading({"task=regression"}), "regression: dents,cracks; 18+0+0");
  fs::remove_all(experiment());
  EXPECT_TRUE(succeeded_without(run({kExecutable, "init", experiment(), "--data", data(),
                                     "--recipe=scratch", "task=regression"}),
                                "multilabel"));

  Download graded;
  graded.table("labels.csv", "path,grade,make", "{4},{0}",
               graded.pictures("images/{1}.jpg", {"0.5,a|b", "1.5,a", "2.5,b"}, 6));
  EXPECT_EQ(graded.reading({"task=classification"}), "classification: 0.5,1.5,2.5; 18+0+0");
  EXPECT_EQ(graded.reading({"task=classification", "data_loader.label_columns=[make]"}),
            "classification: a,a|b,b; 18+0+0");

  Download versions;
  versions.pictures("colour/{0}/shots/{1}.jpg");
  versions.pictures("grey/{0}/{1}.jpg", {"x", "y"});
  EXPECT_EQ(versions.reading({"data_loader.train_split=colour"}),
            "classification: cat,dog; 16+0+0");
}

TEST_F(Guesses, ADownloadThatHoldsACopyOfItselfIsReadOnce) {
  pictures("cells/{0}/{1}.png");
  for (const char* place : {"cells/cells", "data/cells", "cells - Copy", "Cells/inner/deep"}) {
    copy("cells", place);
    EXPECT_EQ(reading(), "classification: cat,dog; 16+0+0") << place;
  }
  pictures("cells/cells/cat/new{1}.png", {""}, 3);
  EXPECT_EQ(reading(), "classification: cat,dog; 19+0+0");
}

TEST_F(Guesses, PartsInTwoSpellingsAreReadOnceButSitesThatCountAlikeAreNoCopies) {
  const auto files = pictures("Part_1/a{1}.jpg") + pictures("Part_2/b{1}.jpg");
  table("metadata.csv", "image_id,dx", "{3},{0}", files);
  copy("Part_1", "part_1");
  copy("Part_2", "part_2");
  EXPECT_EQ(config().data_loader.ignore.size(), 2);
  EXPECT_EQ(labels(), labels_of(files));

  Download sites;
  sites.pictures("site1/{0}/{1}.bmp");
  sites.pictures("site2/{0}/{1}.bmp");
  EXPECT_EQ(sites.reading(), "classification: cat,dog; 32+0+0");
}

TEST_F(Guesses, AFolderOfUnlabelledPicturesIsNoClass) {
  for (const char* name : {"no_label", "Unlabeled", "unsorted/march", "to label"}) {
    Download mixed;
    mixed.pictures("train/{0}/{1}.jpg", {"cat", "dog", name});
    mixed.pictures("valid/{0}/{1}.jpg", {"cat", "dog", name}, 4);
    EXPECT_EQ(mixed.reading(), "classification: cat,dog; 16+8+0") << name;
  }
}

TEST_F(Guesses, LivePhotosArePhotos) {
  for (const auto& [pattern, every] :
       {std::pair{"{0}/IMG_{1:04}.JPG", 1}, {"{0}/holiday {1}.jpg", 2}}) {
    Download phone;
    for (const File& photo : phone.pictures(pattern)) {
      if (photo.number % every == 0)
        write_text(phone.data() / fs::path(photo.path).replace_extension("MOV"), "");
    }
    EXPECT_FALSE(phone.config().is_video()) << pattern;
  }
}

TEST_F(Guesses, NoDataMarksAndHotPixelsDoNotSetTheRange) {
  for (const auto& [kind, range] : {std::pair{"hot", Config::Numbers{0, 255}},
                                    {"saturated", {0, 255}},
                                    {"marked", {}},
                                    {"tagged", {0, 40}}}) {
    const Download scans;
    ask_oracle("downloads.marked_pixels", {{"folder", scans.data()}, {"kind", kind}});
    EXPECT_EQ(scans.config().data_loader.value_range, range) << kind;
  }
}

TEST_F(Guesses, WhatCannotBeReadIsRefusedByName) {
  write_text(data() / "normal/1.dcm", "");
  write_text(data() / "opacity/IM0001", std::string(128, ' ') + "DICM");
  write_text(data() / "x.npz", "");
  write_text(data() / "faces.csv",
             fmt::format("emotion,pixels\n1,{}\n", fmt::join(std::vector(2304, 7), " ")));
  EXPECT_THAT(refused(),
              AllOf(HasSubstr("normal/1.dcm and opacity/IM0001: DICOM files must be converted"),
                    HasSubstr("x.npz: NumPy arrays"), HasSubstr("faces.csv: it holds pixels")));
  for (const int count : {4, 20}) {
    for (const auto& [ending, text] : {std::pair{".txt", "0 0.5 0.5 0.25 0.3\n"},
                                       {".xml", "<annotation><object/></annotation>"}}) {
      Download boxes;
      for (const File& file : boxes.pictures("train/images/{0}_{1}.jpg", {"day", "night"}, count))
        write_text(boxes.data() / "train/labels" / (file.stem() + ending), text);
      EXPECT_THAT(boxes.refused(),
                  HasSubstr(fmt::format("and {} more: it has boxes", 2 * count - 2)));
    }
  }
}

TEST_F(Guesses, AClassMapThatMayHaveATitleIsRefused) {
  table("train.csv", "path,label", "{4},{0}", pictures("images/{1}.jpg", {"0", "1"}));
  const Words mapped{"data_loader.class_map=" + (data() / "names.txt").string()};
  write_text(data() / "names.txt", "Pets\nCat\nDog\n");
  EXPECT_THAT(refused(mapped), HasSubstr("If the first line, 'Pets', is a title"));
  write_text(data() / "names.txt", "# Pets\nCat\nDog\n");
  EXPECT_EQ(labels(mapped)["0.jpg"], "Cat");
  write_text(data() / "names.txt", "Cat,0\nDog,1\nFox,2\n");
  EXPECT_EQ(labels(mapped)["0.jpg"], "Cat");
}

TEST_F(Guesses, PredictLeavesOutWhatTrainingIgnoresAndNoNameSteersTheTerminal) {
  for (const File& photo : pictures("{0}/{1}.jpg", {"cat", "\033[2Jdog"}))
    put(photo.label + '/' + photo.stem() + "_mask.png", Image({16, 12}, {2, 2, 2}));
  const auto begun = run(
      {kExecutable, "init", experiment(), "--data", data(), "--recipe=scratch", "solver.epochs=1"});
  EXPECT_TRUE(ended(begun, 0, {"\\x1b[2Jdog"}));
  EXPECT_TRUE(succeeded_without(begun, "\033"));
  ASSERT_TRUE(succeeded_without(run({kExecutable, "--folder", experiment()}), "\033"));
  const auto predicted = run({kExecutable, "predict", "--folder", experiment(), data() / "cat"});
  EXPECT_TRUE(ended(predicted, 0, {"8 files that data_loader.ignore names"}));
  EXPECT_EQ(std::ranges::count(predicted.out, '\n'), 8);
}

}  // namespace
}  // namespace trainer::test
