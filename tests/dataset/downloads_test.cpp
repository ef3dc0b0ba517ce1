#include "dataset/label_rows.h"
#include "support/download.h"
#include "support/paths.h"

// What init makes of data sets as they are downloaded.

namespace trainer::test {
namespace {

// NOLINTNEXTLINE(misc-multiple-inheritance): some tests need further downloads beside their own
class Downloads : public testing::Test, public Download {};

TEST_F(Downloads, ClassesAboveImageFoldersAndAValidationTableWithBoxes) {
  pictures("train/{0}/images/{0}_{1}.JPEG", {"n07", "n09"});
  table("val/notes.txt", "", "{2}\t{0}\t1\t2\t9\t9",
        pictures("val/images/v_{1}.JPEG", {"n07", "n09"}, 3));
  pictures("test/images/t_{1}.JPEG");
  EXPECT_EQ(reading(), "classification: n07,n09; 16+6+0");
}

TEST_F(Downloads, FoldersOfOneNameMergeOnlyIfTheirParentsAreAlike) {
  pictures("{0}/{1}.jpg", {"b/barn", "s/shop/inside", "s/shop/outside", "t/tent/inside"}, 3);
  EXPECT_EQ(reading(), "classification: b/barn,s/shop/inside,s/shop/outside,t/tent/inside; 12+0+0");
  EXPECT_EQ(reading({"data_loader.class_from=top"}), "classification: b,s,t; 12+0+0");
  Download sites;
  sites.pictures("north/{0}/{1}.jpg");
  sites.pictures("south/{0}/{1}.jpg");
  EXPECT_EQ(sites.reading(), "classification: cat,dog; 32+0+0");
}

TEST_F(Downloads, ClassesInFileNames) {
  for (const char* pattern : {"train/{0}.{1}.jpg", "train/{0}{1}.png", "train/{1}_{0}.jpg",
                              "train/{0} ({1}).jpg", "train/IMG_{1}-{0}.jpg"}) {
    Download named;
    named.pictures(pattern, {"Manx", "shiba_inu"});
    named.pictures("test1/{1}.jpg");
    EXPECT_EQ(named.reading(), "classification: Manx,shiba_inu; 16+0+0") << pattern;
  }
}

TEST_F(Downloads, MasksAreNoSamplesButPhotosOfMasksAre) {
  for (const char* pattern :
       {"notes/trimaps/{}.png", "images/{}_mask.png", "other/{}.png", "images/{}.png"}) {
    Download masked;
    for (const File& photo : masked.pictures("images/{0}_{1}.jpg"))
      masked.put(fmt::format(fmt::runtime(pattern), photo.stem()), Image({16, 12}, {2, 2, 2}));
    EXPECT_EQ(masked.reading(), "classification: cat,dog; 16+0+0") << pattern;
  }
  pictures("{0}/{1}.png", {"mask", "no_mask"});
  EXPECT_EQ(reading(), "classification: mask,no_mask; 16+0+0");
}

TEST_F(Downloads, SplitsHaveManyNamesAndPlaces) {
  for (const Words& splits :
       std::vector<Words>{{"x_train/x_train/{0}", "x_dev/x_dev/{0}", "x_test/x_test/{0}"},
                          {"v2/Training/{0}", "v2/Validation/{0}", "v2/Testing/{0}"},
                          {"{0}/train", "{0}/val", "{0}/test"},
                          {"train_data/train/{0}", "train_data/valid/{0}", "TestSet/{0}"},
                          {"{0}", "val2017/{0}", "test/{0}"}}) {
    Download split;
    for (int i = 0; i < 3; ++i) split.pictures(splits[i] + "/{1}.jpg", {"cat", "dog"}, 8 - 2 * i);
    if (splits[0] != "{0}") split.pictures("x_pred/{1}.jpg", {"cat"}, 2);
    EXPECT_EQ(split.reading(), "classification: cat,dog; 16+12+8") << splits[0];
  }
  pictures("{0}/{1}.jpg", {"bullet_train", "car", "test_tube", "train", "van"}, 4);
  EXPECT_EQ(reading(), "classification: bullet_train,car,test_tube,train,van; 20+0+0");
}

TEST_F(Downloads, NoSplitTakesInAnothersFolder) {
  pictures("training/{0}/{1}.jpg");
  pictures("validation/{0}/{1}.jpg", {"cat", "dog"}, 4);
  pictures("evaluation/{0}/{1}.jpg", {"cat", "dog"}, 2);
  pictures("dev/{0}/{1}.jpg", {"cat", "dog"}, 1);
  EXPECT_EQ(reading(), "classification: cat,dog; 16+8+4");
  Download unnamed;
  unnamed.pictures("learn/{0}/shots/{1}.jpg");
  unnamed.pictures("holdout/{0}/shots/{1}.jpg", {"cat", "dog"}, 3);
  EXPECT_EQ(unnamed.reading(), "classification: cat,dog; 16+0+6");
}

TEST_F(Downloads, ListsMayLieAmongMasksAndHaveFurtherNumbers) {
  auto files = pictures("images/{0}_{1}.jpg");
  for (File& file : files) {
    put("annotations/trimaps/" + file.stem() + ".png", Image({16, 12}, {2, 2, 2}));
    file.label = file.label == "cat" ? "1 1 1" : "2 2 1";
  }
  table("annotations/trainval.txt", "", "{3} {0}", {files.begin() + 2, files.end() - 2});
  table("annotations/test.txt", "", "{3} {0}", {files[0], files[1], files[14], files[15]});
  EXPECT_EQ(reading(), "classification: cat,dog; 12+0+4");
}

TEST_F(Downloads, FlagsMayStandBetweenSpaces) {
  table("attributes.txt", "16\nBald Male Young", "{2} {0}",
        pictures("faces/f {1}.jpg", {"-1  1  1", " 1 -1 -1"}));
  EXPECT_EQ(reading(), "multilabel: Bald,Male,Young; 16+0+0");
  const DataSpec spec = data_spec(config());
  const auto [tags, samples] = index_source(spec, Sources(spec).require(Split::kTrain), {});
  EXPECT_EQ(label_text(samples, tags, 0), "Male, Young");

  Download unheaded;
  unheaded.table("train.txt", "", "{4} {0}", unheaded.pictures("i/{1}.jpg", {"0 1 1", "1 0 0"}));
  EXPECT_EQ(unheaded.reading(), "multilabel: column_2,column_3,column_4; 16+0+0");
}

TEST_F(Downloads, AColumnOrTheFilesFoldersDivideOneTable) {
  const auto rows =
      pictures("pics/{1}.jpg", {"cat,Training", "dog,Training", "cat,dev", "dog,Testing"}, 4);
  table("meta/all.csv", "photo,kind,usage", "{2},{0}", rows);
  EXPECT_EQ(reading(), "classification: cat,dog; 8+4+4");

  Download flagged;
  flagged.table("labels.csv", "path,label,is_valid", "{4},{0}",
                flagged.pictures("{1}.jpg", {"a,False", "b,False", "a,True"}, 4));
  EXPECT_EQ(flagged.reading(), "classification: a,b; 8+4+0");

  Download by_folder;
  by_folder.table("labels.csv", "id,label", "{3},{0}",
                  by_folder.pictures("train/a{1}.jpg") +
                      by_folder.pictures("test/b{1}.jpg", {"cat", "dog"}, 2));
  EXPECT_EQ(by_folder.reading(), "classification: cat,dog; 16+0+4");
}

TEST_F(Downloads, EachSplitsOwnTableLabelsItsOwnFilesThoughTheirNamesRepeat) {
  struct Form {
    const char* file;
    const char* header;
    const char* row;
  };
  for (const Form& form :
       {Form{"{}/metadata.csv", "file_name,label", "{2},{0}"},
        Form{"{}/metadata.jsonl", "", R"({{"file_name": "{2}", "label": "{0}"}})"},
        Form{"{}.csv", "Picture No;Animal", "{3};{0}"},
        Form{"lists/{}.txt", "", "/elsewhere/{4} {0}"}}) {
    Download download;
    for (const std::string split : {"train", "validation"}) {
      const Words labels = split == "train" ? Words{"cat", "dog"} : Words{"dog", "cat"};
      const std::string folder =
          std::string(form.file).starts_with("{}/") ? split : split + "_images";
      download.table(fmt::format(fmt::runtime(form.file), split), form.header, form.row,
                     download.pictures(folder + "/{1}.jpg", labels));
    }
    EXPECT_EQ(download.reading(), "classification: cat,dog; 16+16+0") << form.file;
    const DataSpec spec = data_spec(download.config());
    EXPECT_THAT(index_split(spec, Sources(spec), Split::kVal).samples.name(0),
                HasSubstr("/validation"))
        << form.file;
  }
}

TEST_F(Downloads, RowsFindTheirFilesWhereverTheyLie) {
  const auto files = pictures("scans/part_1/a{1}f.png", {"0", "1"}, 4) +
                     pictures("scans/part_2/b{1}f.jpg", {"0", "1"}, 4);
  table("train.csv", "code,age,diagnosis", "{3},4{1},{0}", files);
  table("sample_submission.csv", "code,diagnosis", "{3},0", pictures("test_scans/c{1}f.png"));
  EXPECT_EQ(reading(), "classification: 0,1; 16+0+0");

  fs::remove(data() / files[3].path);
  EXPECT_TRUE(config().data_loader.skip_missing);
  EXPECT_EQ(reading(), "classification: 0,1; 15+0+0");
}

TEST_F(Downloads, AMissingFileNeverBorrowsAnotherFoldersOfItsName) {
  const auto files = pictures("all/cat/{1}.jpg", {"cat"}) + pictures("all/dog/{1}.jpg", {"dog"});
  table("train.csv", "path,label", "{0}/{2},{0}", files);
  fs::remove(data() / "all/cat/3.jpg");
  EXPECT_EQ(reading({"data_loader.label_columns=[label]"}), "classification: cat,dog; 15+0+0");
}

TEST_F(Downloads, ASolutionWithBoxesLabelsTheValidationSplit) {
  pictures("A/Data/B/train/{0}/{0}_{1}.JPEG", {"n07", "n09"});
  table("X_val_solution.csv", "ImageId,Answer", "{3},{0} 1 2 9 9 {0} 2 3 8 8 ",
        pictures("A/Data/B/val/A_val_{1:08}.JPEG", {"n07", "n09"}, 3));
  EXPECT_EQ(reading(), "classification: n07,n09; 16+6+0");
}

TEST_F(Downloads, ListsWithoutLabelsGiveTheSplits) {
  const auto files = pictures("images/{0}/10{1}.jpg");
  table("meta/train.txt", "", "{0}/{3}", {files.begin() + 2, files.end() - 2});
  table("meta/test.txt", "", "{0}/{3}", {files[0], files[1], files[14], files[15]});
  EXPECT_EQ(reading(), "classification: cat,dog; 12+0+4");
}

TEST_F(Downloads, ListsDivideATableThatHasTheLabels) {
  const auto files = pictures("part_1/s{1}x.png", {"sky", "sky|sea", "sea|boat", "boat"}, 4);
  table("entries.csv", "Image Index,Finding Labels", "{2},{0}", files);
  table("train_val_list.txt", "", "{2}", {files.begin() + 1, files.end() - 3});
  table("test_list.txt", "", "part_1/{3}", {files.end() - 3, files.end()});
  EXPECT_EQ(reading(), "multilabel: boat,sea,sky; 12+0+3");

  const DataSpec spec = data_spec(config());
  table("test_list.txt", "", "{2}", {files[5]});
  EXPECT_THAT(refusal([&] { index_all(spec, Sources(spec), false); }),
              HasSubstr("test_list.txt:1: data_loader.split_files put 's5x.png' into two splits"));
}

TEST_F(Downloads, ATableOfSplitsDividesRowsByTheirIdsOrPaths) {
  auto files = pictures("images/{0}/p{1}x.jpg");
  table("images.txt", "", "{1} {0}/{2}", files);
  table("image_class_labels.txt", "", "{1} 1", files);
  for (File& file : files) file.label = file.number % 4 == 0 ? "0" : "1";
  table("train_test_split.txt", "", "{1} {0}", files);
  EXPECT_EQ(reading(), "classification: cat,dog; 12+0+4");

  Download faces;
  files = faces.pictures("all/f{1}x.jpg");
  faces.table("labels.csv", "image_id,label", "{2},{0}", files);
  for (File& file : files) file.label = std::to_string(std::max(file.number % 4 - 1, 0));
  faces.table("list_eval_partition.csv", "image_id,partition", "{2},{0}", files);
  EXPECT_EQ(faces.reading(), "classification: cat,dog; 8+4+4");
}

TEST_F(Downloads, ListsOfClassFoldersComeBeforeFurtherTags) {
  const auto files = pictures("images/{0}/{0}_{1}.jpg");
  auto tagged = files;
  for (const int i : {0, 3, 9}) tagged[i].label += "|soft";
  table("labels/labels_joint.txt", "", "{4} {0}", tagged);
  table("labels/train1.txt", "", "{0}/{2}", {files.begin() + 2, files.end() - 2});
  table("labels/test1.txt", "", "{0}/{2}", {files[0], files[1], files[14], files[15]});
  EXPECT_EQ(reading(), "classification: cat,dog; 12+0+4");
  EXPECT_EQ(reading({"data_loader.label_file=" + (data() / "labels/labels_joint.txt").string()}),
            "multilabel: cat,dog,soft; 12+0+4");
}

TEST_F(Downloads, ListsTellValidationFromTrainingInOneFolder) {
  const auto files = pictures("train_val/{0}/p{1}x.jpg");
  table("train9.csv", "path,label", "{4},{0}", {files.begin() + 2, files.end() - 2});
  table("val9.csv", "path,label", "{4},{0}", {files[0], files[1], files[14], files[15]});
  pictures("test9/t{1}x.jpg");
  EXPECT_EQ(reading(), "classification: cat,dog; 12+4+0");
}

TEST_F(Downloads, OfSeveralLevelsOfLabelsTheFinestIsTaken) {
  for (const std::string split : {"train", "val"}) {
    auto files = pictures("images/" + split.substr(0, 1) + "{1}x.jpg", {"a1", "a2", "b1"}, 4);
    table("images_model_" + split + ".txt", "", "{2} {0}", files);
    for (File& file : files) file.label.pop_back();
    table("images_maker_" + split + ".txt", "", "{2} {0}", files);
  }
  EXPECT_EQ(reading(), "classification: a1,a2,b1; 12+12+0");
  EXPECT_EQ(reading({"data_loader.train_split=images_maker_train.txt"}),
            "classification: a,b; 12+12+0");
}

TEST_F(Downloads, ATablesNumbersMatchFoldersThatPadThem) {
  pictures("Training/{0}/{1}.jpg", {"009", "010"});
  table("answers_test.csv", "Filename;ClassId", "{2};{0}",
        pictures("Test/t{1}x.jpg", {"10", "9"}, 1));
  const DataSpec spec = data_spec(config());
  EXPECT_THAT(index_split(spec, Sources(spec), Split::kTest, {"009", "010"}).samples.labels,
              ElementsAre(1, 0));
}

TEST_F(Downloads, NumbersToPredictMayBeInThePaths) {
  const Words numbers{"-3", "12.5"};
  for (const auto& [pattern, from] : {std::pair{"all/{0}_1_77{1}.jpg.chip.jpg", "name"},
                                      {"all/angle_{0}_{1}.jpg", "name"},
                                      {"{0}/{1}.jpg", "parent"}}) {
    Download named;
    named.pictures(pattern, numbers);
    const DataSpec spec = data_spec(
        named.config({"task=regression", fmt::format("data_loader.class_from={}", from)}));
    const auto [targets, samples] = index_source(spec, Sources(spec).require(Split::kTrain), {});
    ASSERT_EQ(samples.paths.size(), 16);
    for (int64_t i = 0; i < 16; ++i)
      EXPECT_EQ(label_text(samples, targets, i),
                numbers[samples.paths[i].find("-3") == std::string::npos]);
  }
  pictures("{0}/{1}.jpg", {"3", "old"});
  EXPECT_THAT(refusal([&] { config({"task=regression", "data_loader.class_from=parent"}); }),
              HasSubstr("finds 'old' in"));
}

TEST_F(Downloads, FlagsAndTagsBecomeTheirTask) {
  table("train/_classes.csv", "filename, cat, dog", "{2}, {0}",
        pictures("train/{1}.jpg", {"1, 0", "0, 1"}));
  table("valid/_classes.csv", "filename, dog, cat", "{2}, {0}",
        pictures("valid/{1}.jpg", {"1, 0"}, 3));
  EXPECT_EQ(reading(), "classification: cat,dog; 16+3+0");
  const DataSpec spec = data_spec(config());
  EXPECT_THAT(index_split(spec, Sources(spec), Split::kVal, {"cat", "dog"}).samples.labels,
              ElementsAre(1, 1, 1));

  Download tagged;
  tagged.table("train.csv", "image_name,tags", "{3},{0}",
               tagged.pictures("train/{1}.jpg", {"sky", "sky sea", "sea boat", "sky sea boat"}, 4));
  EXPECT_EQ(tagged.reading(), "multilabel: boat,sea,sky; 16+0+0");

  Download repeated;
  const auto files = repeated.pictures("images/{1}.jpg");
  auto again = files;
  again.resize(6);
  for (File& file : again) file.label = "indoor";
  repeated.table("train.csv", "path,label", "{4},{0}", files + again);
  EXPECT_EQ(repeated.reading(), "multilabel: cat,dog,indoor; 16+0+0");
}

TEST_F(Downloads, JsonOfEveryShapeIsATable) {
  const auto files = pictures("img/{1}.jpg");
  Json records;
  Json by_file;
  Json by_class;
  Json coco{{"categories", {{{"id", 1}, {"name", "cat"}}, {{"id", 2}, {"name", "dog"}}}}};
  for (const File& file : files) {
    records.push_back({{"image", {{"path", file.name()}}}, {"species", file.label}});
    by_file[file.name()] = file.label;
    by_class[file.label].push_back(file.stem());
    coco["images"].push_back({{"id", file.number}, {"file_name", file.name()}});
    coco["annotations"].push_back(
        {{"image_id", file.number}, {"category_id", file.label == "cat" ? 1 : 2}});
  }
  for (const Json& document : {records, by_file, by_class, coco}) {
    write_text(data() / "notes.json", document.dump(1));
    EXPECT_EQ(reading(), "classification: cat,dog; 16+0+0") << document;
  }
}

TEST_F(Downloads, ShardsTakeLabelsFromJsonAndArchivesMayBeNested) {
  ask_oracle("files.labelled_shards", {{"folder", data()}});
  EXPECT_EQ(reading(), "classification: 0,1; 14+7+0");
  Download nested;
  ask_oracle("files.archive_of_archives", {{"folder", nested.data()}});
  EXPECT_EQ(nested.reading(), "classification: n07,n09; 16+0+0");
}

TEST_F(Downloads, InitSaysWhatItUnderstoodAndWhatItLeftOut) {
  table("train.csv", "path,label", "{4},{0}",
        pictures("images/{1}.ppm", {"0", "1"}) +
            pictures("images/x{1}.jpg", {"-1", "NaN", "#N/A"}, 2));
  pictures("images/unlisted{1}.jpg", {""}, 3);
  write_text(data() / "images/a.dcm", "");
  const Words told{"14 training and 2 validation images of 2 classes",
                   "6 rows without a label, such as line 18", "a.dcm, one of the DICOM files"};
  EXPECT_TRUE(ended(run({kExecutable, "init", experiment(), "--data", data(), "--recipe=scratch",
                         "solver.epochs=1", "seed=7", "model.drop=0.25"}),
                    0,
                    told + Words{"Classes: 0, 1", "images/0.ppm is labelled '0'",
                                 "9 images in images/ that no labelled split has"}));
  const Config written = load_config(experiment());
  EXPECT_EQ(std::tuple(written.solver.epochs, written.seed, written.model.drop),
            std::tuple(1, 7, 0.25));
  EXPECT_TRUE(ended(run({kExecutable, "check", "--folder", experiment()}), 0, told));
  EXPECT_TRUE(ended(run({kExecutable, "--folder", experiment()}), 0, told));
  EXPECT_THAT(read_text(experiment() / "log.txt"), HasSubstr(told[1]));
}

TEST_F(Downloads, WithoutLabelsInitSaysSo) {
  pictures("{0}/{1}.jpg", {"train", "test"});
  EXPECT_THAT(refusal([&] { config(); }), HasSubstr("there are no labels"));
  Download cameras;
  cameras.pictures("{0}_{1}.jpg", {"IMG", "DSC"});
  EXPECT_THAT(refusal([&] { cameras.config(); }), HasSubstr("there are no labels"));
  EXPECT_FALSE(fs::exists(cameras.experiment()));
}

TEST_F(Downloads, BlankImagesGetTheirKeysOrAWarning) {
  for (const auto& [kind, key] : {std::pair{"twelve_bits", "value_range"}, {"ink", "background"}}) {
    const Download blank;
    ask_oracle("pixels.nearly_blank", {{"folder", blank.data()}, {"kind", kind}});
    const Config::DataLoader keys = blank.config().data_loader;
    const bool is_ink = key == std::string("background");
    EXPECT_EQ(is_ink ? keys.background : keys.value_range,
              is_ink ? Config::Numbers{255} : (Config::Numbers{0, 4095}));
    const Words check{kExecutable, "check", "--folder", blank.experiment()};
    EXPECT_TRUE(succeeded_without(run(check), "warning"));
    EXPECT_TRUE(ended(run(check + Words{fmt::format("data_loader.{}=[]", key)}), 0,
                      {fmt::format("set data_loader.{}=", key)}));
  }
}

}  // namespace
}  // namespace trainer::test
