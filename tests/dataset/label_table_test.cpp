#include "dataset/sources/label_table.h"

#include "core/encoding.h"
#include "dataset/detect/table_survey.h"
#include "dataset/label_rows.h"
#include "support/experiment.h"

namespace trainer::test {
namespace {

// "path: label" for each sample, read as init would.
Words read_as_surveyed(const std::string& bytes) {
  const std::string text = decode_text(bytes, "t.csv");
  const auto [classes, samples] =
      parse_table(text, "t.csv", survey_table(text, "t.csv", {}).format);
  Words lines;
  for (int64_t i = 0; i < std::ssize(samples.paths); ++i)
    lines.push_back(samples.paths[i] + ": " + label_text(samples, classes, i));
  return lines;
}

TEST(LabelTable, TagsAreReadInEveryForm) {
  for (const char* text :
       {"path,tags\na.jpg,cat|dog\nb.jpg,dog\nc.jpg,cat\n",
        "image_name,tags\na.jpg,dog cat\nb.jpg,dog\nc.jpg,cat\n",
        "\xef\xbb\xbfpath,labels\r\na.jpg,\"cat, dog\"\r\nb.jpg,dog\r\nc.jpg,cat\r\n",
        "path,labels\na.jpg,\"['cat', 'dog']\"\nb.jpg,['dog']\nc.jpg,['cat']\n",
        "path,label\na.jpg,dog\nb.jpg,dog\na.jpg,cat\nc.jpg,cat\na.jpg,cat\n",
        "path,cat,dog\na.jpg,1,1\nb.jpg,0,1\nc.jpg,1,0\n",
        ",path,cat,dog\n0,a.jpg,1.0,1.0\n1,b.jpg,,1.0\n2,c.jpg,1.0,\n",
        "path,cat,dog\na.jpg,1e+00,1e+00\nb.jpg,0e+00,1e+00\nc.jpg,1e+00,0e+00\n",
        "path;cat;dog\na.jpg;TRUE;TRUE\nb.jpg;FALSE;TRUE\nc.jpg;TRUE;FALSE\n",
        "path,cat,dog\na.jpg,1,1\nb.jpg,-1,1\nc.jpg,1,-1\n"})
    EXPECT_THAT(read_as_surveyed(text), ElementsAre("a.jpg: cat, dog", "b.jpg: dog", "c.jpg: cat"))
        << text;
}

TEST(LabelTable, NumbersAreReadAsPeopleSaveThem) {
  for (const char* text :
       {"path,x,y\na.jpg,1.5,-20.5\nb.jpg,2,0.25\nc.jpg,3,1000\n",
        "path;x;y\r\na.jpg;1,5;-20,5\r\nb.jpg;2;0,25\r\nc.jpg;+3;1E3\r\n",
        "id\tx\tfile\ty\n7\t1.50\ta.jpg\t-20.5\n8\t2.0\tb.jpg\t.25\n9\t3\tc.jpg\t1e+03\n"}) {
    EXPECT_THAT(read_as_surveyed(text),
                ElementsAre("a.jpg: 1.5, -20.5", "b.jpg: 2, 0.25", "c.jpg: 3, 1000"))
        << text;
  }
}

TEST(LabelTable, ClassesWithSpacesCommasOrNumbersStayClasses) {
  for (const char* text :
       {"path,label\na.jpg,sea lion\nb.jpg,polar bear\nc.jpg,lion\nd.jpg,seal\n",
        "path,label\na.jpg,\"tench, Tinca tinca\"\nb.jpg,\"goldfish, Carassius\"\n",
        "path,label\na.jpg,0\nb.jpg,1\nc.jpg,2\nd.jpg,1\n"})
    EXPECT_EQ(survey_table(text, "t.csv", {}).format.kind, LabelKind::kClass) << text;
}

TEST(LabelTable, ABadCellGetsItsFileLineAndValue) {
  const auto error = [](LabelKind kind, const std::string& cell, const ClassNames& classes = {}) {
    return refusal([&] {
      parse_table("path,a,b\n1.jpg,1,0\n\n2.jpg,0," + cell + '\n', "t.csv", {kind}, classes);
    });
  };
  for (const std::string cell : {"12 kg", "inf", "1e200", ""})
    EXPECT_THAT(error(LabelKind::kNumbers, cell),
                HasSubstr("t.csv:4: found '" + cell + "' in the column 'b'"));
  EXPECT_THAT(error(LabelKind::kTags, "2"), HasSubstr("t.csv:4: found '2' in the column 'b'"));
  EXPECT_THAT(error(LabelKind::kTags, "-1"), HasSubstr("data_loader.uncertain_label"));
  EXPECT_THAT(error(LabelKind::kTags, ""), HasSubstr("data_loader.blank_label"));
  EXPECT_THAT(error(LabelKind::kNumbers, "1", {"a", "c"}), HasSubstr("has no column 'c'"));
  EXPECT_THAT(refusal([] {
                parse_table("path,tags\n1.jpg,a\n2.jpg,a|z\n", "t.csv", {LabelKind::kTags},
                            {"a", "b"});
              }),
              AllOf(HasSubstr("t.csv:3"), HasSubstr("'z'")));
}

TEST(LabelTable, ColumnsAreMatchedToTrainingsByName) {
  const auto [classes, samples] =
      parse_table("path,b,note,a\n1.jpg,2,x,1\n", "val.csv", {LabelKind::kNumbers}, {"a", "b"});
  EXPECT_THAT(samples.rows->values, ElementsAre(1, 2));
}

TEST(LabelTable, OneOfTrainingsColumnsAloneIsNotACellOfTags) {
  const auto read = [] {
    parse_table("path,dog\n1.jpg,0\n2.jpg,1\n", "val.csv", {LabelKind::kTags}, {"cat", "dog"});
  };
  EXPECT_THAT(refusal(read), HasSubstr("has the columns [\"dog\"]"));
}

TEST(LabelTable, TagsTakeRoomByHowManyARowHas) {
  std::string text = "path,tags\n";
  for (int i = 0; i < 5000; ++i) text += fmt::format("{}.jpg,t{}|u{}\n", i, i % 500, i / 10);
  const auto [classes, samples] = parse_table(text, "t.csv", {LabelKind::kTags});
  EXPECT_EQ(classes.size(), 1000);
  EXPECT_EQ(samples.rows->tags.capacity(), 2 * 5000);
}

TEST(LabelTable, ClassificationWarnsOfLabelsThatLookLikeAnotherTasks) {
  const TinyExperiment experiment;
  std::string tags = "path,label\n";
  std::string numbers = tags;
  for (int i = 0; i < 8; ++i) {
    tags += fmt::format("train/ring/{}.png,{}\n", i, i % 2 == 0 ? "a|b" : "a");
    numbers += fmt::format("train/ring/{}.png,{}\n", i, 0.5 + i % 4);
  }
  for (const auto& [table, advice] :
       {std::pair{tags, "task=multilabel"}, {numbers, "task=regression"}}) {
    for (const char* file : {"data/train.csv", "data/val.csv"})
      write_text(experiment / file, table);
    EXPECT_TRUE(ended(experiment.call({"check"}), 0, {advice}));
  }
}

}  // namespace
}  // namespace trainer::test
