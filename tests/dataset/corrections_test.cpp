#include "dataset/index.h"
#include "dataset/label_rows.h"
#include "resolve/translate.h"
#include "support/experiment.h"
#include "support/labelled.h"

namespace trainer::test {
namespace {

class CorrectedData : public testing::Test {
 protected:
  // Each sample's label, by its path from the data's folder.
  std::map<std::string, std::string> labels_with(const std::string& table, const Words& keys = {}) {
    write_text(experiment / "fixes.csv", table);
    const DataSpec spec = data_spec(load_config(
        experiment.folder(),
        keys + Words{"data_loader.corrections=" + (experiment / "fixes.csv").string()}));
    splits = index_all(spec, Sources(spec), /*accounts_for_files=*/false);
    std::map<std::string, std::string> labels;
    for (const SampleList* list : {&splits.train, &splits.val}) {
      for (int64_t i = 0; i < std::ssize(list->paths); ++i)
        labels[fs::relative(list->name(i), experiment / "data")] =
            label_text(*list, splits.classes, i);
    }
    return labels;
  }

  TinyExperiment experiment{2, 1};
  Splits splits;
};

TEST_F(CorrectedData, RowsRelabelDropAndAddButNeverMoveAScoredFileIntoTraining) {
  auto expected = labels_with("path,label\n");
  const std::string scored = "val/ring/" + names_in(experiment / "data/val/ring")[0];
  write_text(experiment / "new/a.png", "");
  fs::create_directory_symlink(experiment / "data", experiment / "link");
  const auto found =
      labels_with(fmt::format("\xEF\xBB\xBFLabel;Path;Drop\r\nring;train/ring/0.png\r\nmoon;./"
                              "train/ring/0.png\r\n;train/ring/1.png;TRUE\r\n"
                              "moon;{}\r\n'=new;../new/a.png\r\nmoon;gone.png\r\n",
                              experiment / "link" / scored));
  expected["train/ring/0.png"] = expected[scored] = "moon";
  expected.erase("train/ring/1.png");
  expected["../new/a.png"] = "=new";
  EXPECT_EQ(found, expected);
  EXPECT_EQ(splits.train.paths.size(), 12);
  EXPECT_EQ(splits.classes[0], "=new");
}

TEST_F(CorrectedData, TagsAndNumbersAreWrittenAsThePagesShowThem) {
  const std::string row = "path,label\ntrain/ring/0.png,";
  const Words tags = label_for("multilabel", experiment / "data");
  EXPECT_EQ(labels_with(row + "\"small,even, small\"", tags)["train/ring/0.png"], "even, small");
  EXPECT_EQ(labels_with(row, tags).at("train/ring/0.png"), "");
  EXPECT_THAT(refusal([&] { labels_with(row + "smal", tags); }),
              HasSubstr("fixes.csv:2: 'smal' is not among"));
  const Words numbers = label_for("regression", experiment / "data");
  auto expected = labels_with("path,label\n", numbers);
  expected["train/ring/0.png"] = "-1.5, nan";
  EXPECT_EQ(labels_with(row + "\"'-1.5,\"", numbers), expected);
  EXPECT_THAT(refusal([&] { labels_with(row + "3", numbers); }), HasSubstr("expected 2 numbers"));
}

TEST_F(CorrectedData, ADoubtfulTableIsRefused) {
  for (const auto& [table, message] : std::vector<std::pair<std::string, std::string>>{
           {"train/ring/0.png,moon\n", "the headings path and label"},
           {"path,label\ntrain/ring/0.png,\n", "fixes.csv:2: the label is blank"},
           {"path,label\ntrain/ring/0.png,a,b\n", "found 3 cells"},
           {"path,label,drop\ntrain/ring/0.png,moon,maybe\n", "true, false or blank"},
           {"path,label\nring/0.png,moon\n", "relative paths start at"}})
    EXPECT_THAT(refusal([&] { labels_with(table); }), HasSubstr(message));
}

}  // namespace
}  // namespace trainer::test
