#include "dataset/sources/archives.h"
#include "dataset/split/locations.h"
#include "resolve/translate.h"
#include "support/experiment.h"
#include "support/paths.h"

namespace trainer::test {
namespace {

TEST(Layouts, ValMayBeCalledValidOrValidation) {
  const TempDir root;
  Config config;
  config.data_loader.data_path = root.path();
  const DataSpec spec = data_spec(config);
  EXPECT_FALSE(Sources(spec).find(Split::kVal));
  for (const char* name : {"validation", "valid"}) {
    fs::create_directory(root / name);
    EXPECT_EQ(Sources(spec).find(Split::kVal).value_or(Source{}).path, root / name);
  }
}

TEST(Layouts, ASplitWithoutImagesIsNamed) {
  const TinyExperiment experiment(2, 0);
  fs::create_directories(experiment / "data/val");
  EXPECT_TRUE(ended(experiment.train(), 2, {"val holds no images"}));
}

TEST(Layouts, TablesArchivesAndShardsTrainAndResumeToTheBitsOfFolders) {
  const TinyExperiment folders;
  ASSERT_TRUE(ended(folders.train(), 0));
  const TempDir root;
  ask_oracle("files.other_layouts", {{"data", folders / "data"}, {"into", root.path()}});
  ask_oracle("downloads.packed_layouts", {{"data", folders / "data"}, {"into", root.path()}});
  if (!kReadsParquet) fs::remove_all(root / "parquet");
  for (const std::string& layout : names_in(root.path())) {
    const TinyExperiment other;
    const Words data{"data_loader.data_path=" + (root / layout).string()};
    ASSERT_TRUE(ended(other.train(data + Words{"solver.epochs=1"}), 0)) << layout;
    ASSERT_TRUE(ended(other.train(data), 0)) << layout;
    EXPECT_TRUE(same_run(folders, other)) << layout;
  }
  EXPECT_THAT(names_in(root.path()), testing::SizeIs(kReadsParquet ? 6 : 5));
}

TEST(Archives, LongAndForeignNamesAreReadAndBadArchivesAreExplained) {
  const TempDir root;
  ask_oracle("files.odd_archives", {{"folder", root.path()}});
  for (const char* name : {"pax.tar", "gnu.tar"}) {
    const auto [classes, list] = index_archives({root / name}, {}, {});
    EXPECT_THAT(classes, ElementsAre("größe"));
    ASSERT_EQ(list.paths.size(), 1);
    EXPECT_EQ(list.read(0), "the later one");
  }
  write_text(root / "cut.tar", read_text(root / "gnu.tar").substr(0, 1540));
  const auto error_for = [&](const char* name) {
    return refusal([&] { index_archives({root / name}, {}, {}); });
  };
  EXPECT_THAT(error_for("cut.tar"), HasSubstr("not a whole"));
  EXPECT_THAT(error_for("a.tar.gz"), HasSubstr("compressed"));
  EXPECT_THAT(index_archives({root / "unlabelled.tar"}, {}, {}).samples.paths,
              ElementsAre("unlabelled.tar/a.jpg"));
}

}  // namespace
}  // namespace trainer::test
