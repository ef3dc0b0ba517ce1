#include "support/tables.h"
#include "dataset/class_map.h"
#include "dataset/sources/label_table.h"
#include "support/support.h"

namespace trainer::test {
namespace {

std::string as_utf16(std::string_view latin1) {
  std::string bytes = "\xff\xfe";
  for (const char c : latin1) bytes += {c, '\0'};
  return bytes;
}

TEST(LabelFile, IsReadAsPeopleSaveIt) {
  for (const std::string& text : std::vector<std::string>{
           "a/1 x.jpg,sea lion\nb/2.png,café\n",
           "\xef\xbb\xbfpath,label\r\n\r\na\\1 x.jpg,sea lion\r\n,\r\nb\\2.png,café\r\n",
           "Label;File Name\n\"sea lion\";\"a/1 x.jpg\";\n café ; b/2.png",
           "sep=;\nMy photos\n\nimage;species\na/1 x.jpg;sea lion\nb/2.png;café",
           ",file,animal\n0,a/1 x.jpg,sea lion\n1,b/2.png,café",
           "id,filename,width,class\r7,a/1 x.jpg,640,sea lion\r8,b/2.png,,café",
           "a/1 x.jpg sea lion\nb/2.png  café", "a/1 x.jpg,sea lion\nb/2.png,caf\xe9",
           as_utf16("path\tlabel\r\na/1 x.jpg\tsea lion\r\nb/2.png\tcaf\xe9\r\n")}) {
    const auto [classes, list] = parse_label_file(text, "list");
    EXPECT_THAT(classes, ElementsAre("café", "sea lion")) << text;
    EXPECT_THAT(list.paths, ElementsAre("a/1 x.jpg", "b/2.png")) << text;
    EXPECT_THAT(list.labels, ElementsAre(1, 0)) << text;
  }
  EXPECT_THAT(parse_label_file("\"a, \"\"b\"\".jpg\",\"x;y\"\n5\" c.jpg,z", "list").samples.paths,
              ElementsAre("a, \"b\".jpg", "5\" c.jpg"));
}

TEST(LabelFile, NumbersAreNamesUnlessTheClassesHaveOthers) {
  constexpr std::string_view kText = "a.jpg,10\nb.jpg,2.0\nc.jpg,2";
  EXPECT_THAT(parse_label_file(kText, "list").classes, ElementsAre("2", "10"));
  EXPECT_THAT(parse_label_file(kText, "list", {"10", "2"}).samples.labels, ElementsAre(0, 1, 1));
  EXPECT_THAT(parse_label_file("a.jpg,1\nb.jpg,ant", "list", {"ant", "bee"}).samples.labels,
              ElementsAre(1, 0));
  EXPECT_THAT(refusal([&] { parse_label_file(kText, "list", {"ant", "bee"}); }),
              HasSubstr("a.jpg is of the class '10'"));
}

TEST(LabelFile, ANameThatOnlyLooksLikeAClassIsExplained) {
  EXPECT_THAT(refusal([] { parse_label_file("a.jpg,cafe\u0301", "list", {"cafes", "café"}); }),
              HasSubstr("the nearest is 'café'; one has its accents as separate characters"));
}

TEST(LabelFile, ARowThatCannotBeReadIsNamed) {
  for (const char* text : {"a.jpg,x\nb.jpg,", "a.jpg,x\nb.jpg,y,z", "a.jpg,x\nTotal,1",
                           "path,size,kind\na.jpg,1,x", "path,label\na.jpg\nb.jpg,x"})
    EXPECT_THAT(refusal([&] { parse_label_file(text, "list"); }), HasSubstr("list:2")) << text;
  EXPECT_THAT(refusal([] { parse_label_file({"PK\3\4\0\0", 6}, "list"); }), HasSubstr("as CSV"));
}

TEST(LabelFile, FindsTheFolderAndExtensionOfBareIds) {
  const TempDir root;
  write_text(root / "train/7.png", "");
  write_text(root / "train.csv", "id,breed\n7,pug");
  EXPECT_EQ(read_table(root / "train.csv", {root.path()}, {}).samples.name(0),
            root / "train/7.png");
  EXPECT_THAT(refusal([&] { read_table(root / "train.csv", {root / "wrong"}, {}); }),
              HasSubstr("wrong/7"));
}

TEST(ClassMap, IsReadAsEditorsAndSpreadsheetsSaveIt) {
  for (const std::string& text : std::vector<std::string>{
           "\xef\xbb\xbfzebra \r\nlion, sea\r\n\r\n", "class\n\"zebra\",\n\"lion, sea\",",
           "1,\"lion, sea\"\n0,zebra", "name;index\nzebra;0\nlion, sea;1",
           "name;index;note\nzebra;0;checked\nlion, sea;1", as_utf16("0\tzebra\r\n1\tlion, sea")}) {
    EXPECT_THAT(parse_class_map(text, "map"), ElementsAre("zebra", "lion, sea")) << text;
  }
  // A detector that goes by the frequency of letters takes this UTF-8 for Latin-1.
  EXPECT_EQ(
      parse_class_map("sitting on the floor\nstanding in the café\nwalking in the street\n", "map")
          .at(1),
      "standing in the café");
  EXPECT_THAT(refusal([] { parse_class_map("a\nb\na", "map"); }), HasSubstr("'a' twice"));
  EXPECT_THAT(refusal([] { parse_class_map("1,a\n2,b", "map"); }), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal([] { parse_class_map("0,a\n1,b, c", "map"); }), HasSubstr("map:2"));
}

}  // namespace
}  // namespace trainer::test
