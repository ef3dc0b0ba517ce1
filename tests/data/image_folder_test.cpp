#include "trainer/data/image_folder.h"

#include "support/support.h"

namespace trainer::test {
namespace {

TEST(ImageFolder, FindsImagesAsPeopleStoreThem) {
  const TempDir root;
  for (const char* name :
       {"t/10/a.jpg", "t/2/b 10.PNG", "t/2/b 9.jpeg", "t/Zebra/ü.webp", "t/deep/apple/c.jpg",
        "t/2/notes.txt", "t/2/._b.jpg", "t/.ipynb_checkpoints/d.jpg", "t/__MACOSX/2/e.jpg",
        "t/2/Thumbs.db", "elsewhere/f.jpg"}) {
    write_text(root / name, "");
  }
  fs::create_directory(root / "t/empty");
  fs::create_symlink(root / "elsewhere", root / "t/linked");
  fs::create_symlink(root / "t", root / "t/2/loop");
  fs::create_symlink(root / "gone.jpg", root / "t/2/dangling.jpg");

  const std::vector<std::string> paths = find_files(root / "t");
  EXPECT_THAT(paths, ElementsAre("2/b 9.jpeg", "2/b 10.PNG", "10/a.jpg", "deep/apple/c.jpg",
                                 "linked/f.jpg", "Zebra/ü.webp"));
  EXPECT_THAT(classes_of(paths), ElementsAre("2", "10", "apple", "linked", "Zebra"));
  EXPECT_THAT(label_by_folder(root / "t", paths, classes_of(paths)).labels,
              ElementsAre(0, 0, 1, 2, 3, 4));
}

TEST(ImageFolder, ValTakesItsLabelsFromTrainsClasses) {
  const ClassNames classes{"ant", "bee", "cat"};
  EXPECT_THAT(label_by_folder("val", {"cat/1.jpg"}, classes).labels, ElementsAre(2));
  EXPECT_THAT(refusal([&] { label_by_folder("val", {"cats/1.jpg"}, classes); }),
              AllOf(HasSubstr("'cats'"), HasSubstr("nearest is 'cat'")));
  EXPECT_THAT(refusal([&] { label_by_folder("val", {"1.jpg"}, classes); }),
              HasSubstr("in no class folder"));
  EXPECT_THAT(refusal([&] { label_by_folder("val", {}, classes); }), HasSubstr("holds no images"));
}

TEST(ImageFolder, ValMayBeCalledValidation) {
  const TempDir root;
  EXPECT_FALSE(find_split(root.path(), Split::kVal));
  fs::create_directory(root / "validation");
  EXPECT_EQ(find_split(root.path(), Split::kVal), root / "validation");
}

TEST(ClassMap, IsReadAsEditorsSaveIt) {
  const TempDir root;
  const auto read = [&](std::string_view text) {
    write_text(root / "classes.txt", text);
    return read_class_map(root / "classes.txt");
  };
  EXPECT_THAT(read("\xef\xbb\xbfzebra \r\nsea lion\r\n\r\n"), ElementsAre("zebra", "sea lion"));
  EXPECT_THAT(refusal([&] { read("a\nb\na"); }), HasSubstr("'a' twice"));
  EXPECT_THAT(refusal([&] {
                read(
                    {"\xff\xfe"
                     "a\0",
                     4});
              }),
              HasSubstr("UTF-8"));
}

}  // namespace
}  // namespace trainer::test
