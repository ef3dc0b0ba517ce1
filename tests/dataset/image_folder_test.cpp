#include "dataset/sources/image_folder.h"

#include "dataset/split/splitting.h"
#include "support/support.h"
#include "support/tables.h"

namespace trainer::test {
namespace {

TEST(ImageFolder, FindsImagesAsPeopleStoreThem) {
  const TempDir root;
  for (const char* name :
       {"t/10/a.jpg", "t/2/b 10.PNG", "t/2/b 9.jpeg", "t/Zebra/ü.webp", "t/deep/apple/c.jpg",
        "t/2/notes.txt", "t/2/._b.jpg", "t/.ipynb_checkpoints/d.jpg", "t/__MACOSX/2/e.jpg",
        "t/2/Thumbs.db", "t/2/.DS_Store", "t/exp/config.yaml", "t/exp/check-batch.jpg",
        "elsewhere/f.jpg"}) {
    write_text(root / name, "");
  }
  fs::create_directory(root / "t/empty");
  fs::create_symlink(root / "elsewhere", root / "t/linked");
  fs::create_symlink(root / "t", root / "t/2/loop");
  fs::create_symlink(root / "gone.jpg", root / "t/2/dangling.jpg");

  const auto [classes, list] = label_by_folder(root / "t", find_files(root / "t"));
  EXPECT_THAT(list.paths, ElementsAre("2/b 9.jpeg", "2/b 10.PNG", "10/a.jpg", "deep/apple/c.jpg",
                                      "linked/f.jpg", "Zebra/ü.webp"));
  EXPECT_THAT(classes, ElementsAre("2", "10", "apple", "linked", "Zebra"));
  EXPECT_THAT(list.labels, ElementsAre(0, 0, 1, 2, 3, 4));
}

TEST(ImageFolder, ValTakesItsLabelsFromTrainsClasses) {
  const ClassNames classes{"ant", "bee", "cat"};
  EXPECT_THAT(label_by_folder("val", {"cat/1.jpg"}, classes).samples.labels, ElementsAre(2));
  EXPECT_THAT(refusal([&] { label_by_folder("val", {"cats/1.jpg"}, classes); }),
              AllOf(HasSubstr("'cats'"), HasSubstr("nearest is 'cat'")));
  EXPECT_THAT(refusal([&] { label_by_folder("val", {"1/1.jpg"}, classes); }), HasSubstr("'1'"));
  EXPECT_THAT(refusal([&] { label_by_folder("val", {"1.jpg"}, classes); }),
              HasSubstr("in no class folder"));
}

TEST(Holdout, TakesAShareOfEachClassByNameAlone) {
  std::vector<std::string> paths{"alone/0.jpg", "pair/0.jpg", "pair/1.jpg"};
  for (int i = 0; i < 100; ++i) paths.push_back(fmt::format("many/{}.jpg", i));
  SampleList train = label_by_folder("a", paths).samples;
  SampleList val = take_samples(train, choose_holdout(train, 0.2));
  EXPECT_THAT(class_sizes(train, 3), ElementsAre(1, 80, 1));
  EXPECT_THAT(class_sizes(val, 3), ElementsAre(0, 20, 1));
  for (const std::string& path : val.paths) EXPECT_THAT(train.paths, Not(testing::Contains(path)));

  std::ranges::reverse(paths);
  SampleList moved = label_by_folder("b", paths).samples;
  EXPECT_THAT(take_samples(moved, choose_holdout(moved, 0.2)).paths,
              testing::UnorderedElementsAreArray(val.paths));
}

}  // namespace
}  // namespace trainer::test
