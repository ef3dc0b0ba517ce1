#include "support/download.h"

// Labels as labelling tools and spreadsheets export them.

namespace trainer::test {
namespace {

// NOLINTNEXTLINE(misc-multiple-inheritance): some tests need further downloads beside their own
class Exports : public testing::Test, public Download {
 protected:
  // Cats and dogs in turn, so that a row's number is not that of its file.
  std::vector<File> shuffled(const std::string& pattern) {
    std::vector<File> files = pictures(pattern);
    std::ranges::sort(files, {}, [](const File& file) { return file.number * 5 % 16; });
    for (int row = 0; File& file : files) file.number = row++;
    return files;
  }

  static Json annotation(const Json& value) {
    return {{"result", {{{"from_name", "animal"}, {"to_name", "image"}, {"value", value}}}}};
  }
  static Json choosing(const Words& choices) { return annotation({{"choices", choices}}); }
};

TEST_F(Exports, LabelStudiosCsvNamesFilesBehindEveryPrefix) {
  const std::vector<File> files = shuffled("my images/IMG ({1}).jpg");
  const auto with_cells = [&](const char* pattern) {
    std::vector<File> rows = files;
    for (File& row : rows)
      row.path = fmt::format(fmt::runtime(pattern), row.stem().substr(5, row.stem().size() - 6));
    table("project-3.csv", "annotation_id,annotator,choice,created_at,id,image,lead_time",
          "{1},1,{0},2025-03-01T09:{1}:11Z,{1},{4},2.{1}5", rows);
    return labels();
  };
  for (const char* pattern :
       {"/data/upload/3/0a1b2c3d-IMG_{}.jpg", "/data/local-files/?d=my%20images/IMG%20%28{}%29.jpg",
        "s3://bucket/march/IMG ({}).jpg", "https://example.com/IMG%20({}).jpg?X-Amz-Signature=a.b"})
    EXPECT_EQ(with_cells(pattern), labels_of(files)) << pattern;
}

TEST_F(Exports, LabelStudiosAnnotatorsVoteInEachOfItsFormats) {
  std::vector<File> files = shuffled("images/{1}.jpg");
  Json whole;
  Json flat;
  std::string csv = "annotation_id,annotator,animal,id,image\n";
  for (const File& file : files) {
    Words votes{file.label};
    if (file.number == 0) votes = {"fox", file.label, file.label};
    if (file.number == 1) votes = {"cat", "dog"};
    if (file.number == 2) votes = {};
    Json task{
        {"id", file.number}, {"data", {{"image", file.path}}}, {"annotations", Json::array()}};
    for (const std::string& vote : votes) {
      task["annotations"].push_back(choosing({vote}));
      flat.push_back({{"annotation_id", flat.size()},
                      {"annotator", 1},
                      {"animal", vote},
                      {"id", file.number},
                      {"image", file.path}});
      csv += fmt::format("{},1,{},{},{}\n", flat.size(), vote, file.number, file.path);
    }
    task["annotations"].push_back(choosing({"fox"}));
    task["annotations"].back()["was_cancelled"] = true;
    task["predictions"] = {choosing({"fox"})};
    whole.push_back(task);
  }
  files.erase(files.begin() + 1, files.begin() + 3);
  for (const auto& [name, text] :
       {std::pair{"a.json", whole.dump()}, {"b.json", flat.dump()}, {"c.csv", csv}}) {
    write_text(data() / name, text);
    EXPECT_EQ(labels(), labels_of(files)) << name;
    fs::remove(data() / name);
  }
}

TEST_F(Exports, LabelStudioHasTagsAndNumbersButNoBoxes) {
  const std::vector<File> files = pictures("images/{1}.jpg");
  const auto annotate = [&](const std::function<Json(const File&)>& one) {
    Json tasks;
    for (const File& file : files)
      tasks.push_back(
          {{"id", file.number}, {"data", {{"image", file.path}}}, {"annotations", {one(file)}}});
    write_text(data() / "project.json", tasks.dump());
  };
  annotate([](const File& file) {
    return choosing(file.number % 2 == 0 ? Words{file.label} : Words{file.label, "wet, cold"});
  });
  EXPECT_EQ(reading(), "multilabel: cat,dog,wet, cold; 16+0+0");
  annotate([](const File& file) { return annotation({{"number", file.number + 0.5}}); });
  EXPECT_EQ(labels()["3.jpg"], "3.5");
  annotate(
      [](const File& file) { return annotation({{"x", 1}, {"rectanglelabels", {file.label}}}); });
  EXPECT_THAT(refused(), HasSubstr("project.json: it has boxes"));
  annotate([](const File&) { return Json{{"result", Json::array()}}; });
  EXPECT_THAT(refused(), HasSubstr("but no answers"));
}

TEST_F(Exports, CvatsTagsAreClassesAndItsSubsetsSplits) {
  const std::vector<File> files = shuffled("images/Train/a&b_{1}.jpg");
  const auto annotate = [&](const std::function<std::string(const File&)>& notes) {
    std::string text = "<?xml version=\"1.0\"?>\n<annotations><version>1.1</version>";
    for (const File& file : files) {
      text += fmt::format(R"(<image id="{}" name="a&amp;{}" subset="{}">{}</image>)", file.number,
                          file.name().substr(2), file.number < 12 ? "Train" : "Validation",
                          notes(file));
    }
    write_text(data() / "annotations.xml", text + "</annotations>");
  };
  const auto tag = [](const File& file) {
    return file.number == 0 ? "" : fmt::format("<tag label='{}'/>", file.label);
  };
  annotate(tag);
  EXPECT_EQ(reading(), "classification: cat,dog; 11+4+0");
  EXPECT_EQ(labels(), labels_of({files.begin() + 1, files.begin() + 12}));
  annotate([&](const File& file) {
    return tag(file) + (file.number % 3 == 1 ? "<tag label='wet'/>" : "");
  });
  EXPECT_EQ(reading(), "multilabel: cat,dog,wet; 12+4+0");
  annotate([](const File& file) { return fmt::format("<box label='{}' xtl='1'/>", file.label); });
  EXPECT_THAT(refused(), HasSubstr("annotations.xml: it has boxes"));
}

TEST_F(Exports, FiftyOnesLabelsAreIndicesNamesOrFields) {
  const std::vector<File> files = shuffled("data/{1:06}.jpg");
  Json by_index{{"classes", {"dog", "cat"}}};
  Json by_object{{"classes", nullptr}};
  Json samples;
  for (const File& file : files) {
    by_index["labels"][file.stem()] = file.label == "cat" ? 1 : 0;
    by_object["labels"][file.stem()] = {{"label", file.label}, {"confidence", 0.5}};
    samples["samples"].push_back({{"filepath", "/elsewhere/" + file.path},
                                  {"_media_type", "image"},
                                  {"tags", {"seen"}},
                                  {"predictions",
                                   {{"_cls", "Classification"},
                                    {"label", file.number % 2 == 0 ? "cat" : "dog"},
                                    {"confidence", 0.9}}},
                                  {"truth", {{"_cls", "Classification"}, {"label", file.label}}}});
  }
  for (const Json& document : {by_index, by_object, samples}) {
    write_text(data() / "labels.json", document.dump());
    EXPECT_EQ(labels(), labels_of(files)) << document;
  }
}

TEST_F(Exports, AWorkbookMayHaveMarginsMergedCellsAndASheetForEachSplit) {
  const std::vector<File> files = pictures("images/{1}.jpg");
  const auto save = [&](const char* kind) {
    ask_oracle("downloads.workbook", {{"file", data() / "labels.xlsx"}, {"kind", kind}});
  };
  save("styled");
  write_text(data() / "~$labels.xlsx", "Excel's lock");
  EXPECT_EQ(labels(), labels_of(files));
  save("Training Test");
  EXPECT_EQ(reading(), "classification: cat,dog; 12+0+4");
  save("March April");
  EXPECT_THAT(refused(), HasSubstr("the sheets 'March' and 'April'"));
  write_text(data() / "labels.xlsx", read_text(data() / "labels.xlsx").substr(0, 999));
  EXPECT_THAT(refused(), HasSubstr("not a whole zip file"));
}

TEST_F(Exports, ColumnsMayBeAlignedWithSpaces) {
  const auto files = pictures("images/c{1:02}.png", {"0.0", "0.3333333333333333", "0.5", "1.0"}, 4);
  for (const char* row : {"{4}  {0:<19} mono{1}", "{4} {0} poly", "{1:>3} {4} {0:>18} poly"}) {
    table("labels.csv", "", row, files);
    EXPECT_EQ(labels()["c09.png"], "0.5") << row;
  }
  Download named;
  const auto pets = named.pictures("images/my pet {1}.jpg", {"golden retriever", "Manx"});
  named.table("list.txt", "File name       Label              Seen on", "{2:<15} {0:<18} day {1}",
              pets);
  EXPECT_EQ(named.labels(), labels_of(pets));
  named.table("list.txt", "", "{2:<15} {0}", pets);
  EXPECT_EQ(named.labels(), labels_of(pets));
}

TEST_F(Exports, JsonThatNestsTooDeepIsRefused) {
  pictures("images/{1}.jpg");
  write_text(data() / "labels.json", std::string(200'000, '[') + std::string(200'000, ']'));
  EXPECT_THAT(refused(), HasSubstr("nested more than 64 deep"));
}

}  // namespace
}  // namespace trainer::test
