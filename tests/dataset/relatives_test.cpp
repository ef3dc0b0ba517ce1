#include <set>

#include "dataset/split/versions.h"
#include "support/download.h"
#include "support/paths.h"

namespace trainer::test {
namespace {

size_t groups_after(const Evidence& evidence, const std::vector<int32_t>& strata) {
  Words names;
  for (size_t i = 0; i < strata.size(); ++i) names.push_back(std::to_string(i));
  Groups groups(names, strata);
  groups.join_by(evidence);
  names = groups.names();
  return std::set(names.begin(), names.end()).size();
}

TEST(Groups, BurstsAreFoundAmongLookAlikesWhichDoNotChain) {
  std::vector<int32_t> strata(200);
  Evidence evidence{{}, 0.2F, 1.3F};
  Rng rng = test_rng(0);
  for (int32_t i = 0; i < 200; ++i) {
    strata[i] = i / 4 % 2;
    if (i > 0) evidence.links.push_back({i - 1, i, static_cast<float>(rng.uniform(0.1, 0.12))});
  }
  EXPECT_EQ(groups_after(evidence, strata), 200);
  for (Link& link : evidence.links) link.distance /= link.second % 4 == 0 ? 1 : 5;
  EXPECT_EQ(groups_after(evidence, strata), 50);
}

TEST(Groups, ALongBurstIsOneButAWholeClassThatLooksAlikeIsNot) {
  const auto chains_of = [](int32_t length) {
    Evidence evidence{{}, 0.2F, 1.3F};
    for (int32_t i = 1; i < 120; ++i)
      evidence.links.push_back({i - 1, i, i % length == 0 ? 0.9F : 0.05F});
    return evidence;
  };
  std::vector<int32_t> strata(120, 1);
  std::fill_n(strata.begin(), 60, 0);
  EXPECT_EQ(groups_after(chains_of(30), strata), 4);
  EXPECT_EQ(groups_after(chains_of(60), strata), 120);
}

TEST(Versions, AreThoseThatNamesOrFoldersShow) {
  const auto count = [](const Words& paths, Split last = Split::kTrain) {
    std::vector<Split> splits(paths.size(), Split::kTrain);
    splits.back() = last;
    return groups_after(find_versions(paths, std::vector<uint64_t>(paths.size()), splits),
                        std::vector<int32_t>(paths.size()));
  };
  EXPECT_EQ(count({"color/leaf 1.JPG", "gray/leaf 1.JPG", "cut/leaf 1_final_masked.jpg"}), 1);
  EXPECT_EQ(count({"IMG_7.jpg", "IMG_7 (1).jpg", "IMG_7 - Copy.png", "flipped_IMG_7.jpg"}), 1);
  EXPECT_EQ(count({"a_aug_1.jpg", "a_aug_2.jpg", "a_rot90.jpg"}), 1);
  EXPECT_EQ(count({"IMG_1.jpg", "IMG_10.jpg", "IMG_11.jpg", "gray_1.jpg", "crop_2.jpg"}), 5);
  EXPECT_EQ(count({"train/1.jpg", "val/1.jpg"}, Split::kVal), 2);
  EXPECT_EQ(count({"train/a_jpg.rf.12.jpg", "val/a_jpg.rf.ef.jpg"}, Split::kVal), 1);
}

// Whether the files that share their number over `each` all went to one split.
testing::AssertionResult stay_together(const Config& config, int each) {
  const Splits splits = divided(data_spec(config));
  const auto numbers = [&](const SampleList& list) {
    std::set<int> found;
    for (const std::string& path : list.paths)
      found.insert(std::stoi(fs::path(path).stem()) / each);
    return found;
  };
  return testing::AssertionResult(!splits.val.paths.empty() &&
                                  numbers(splits.val).size() * each == splits.val.paths.size())
         << testing::PrintToString(splits.val.paths);
}

TEST(GroupColumns, AreFoundInATableBesideClassFoldersAndWithNoKey) {
  Download download;
  std::string table = "path,label,patient_id\n";
  for (const Download::File& file :
       download.pictures("train/{0}/{1}.jpg", {"benign", "malignant"}, 20))
    table += fmt::format("{},{},P{}\n", file.path, file.label, file.number / 4);
  write_text(download.data() / "train.csv", table);
  Config config = download.config();
  EXPECT_TRUE(stay_together(config, 4));
  config.data_loader.group_column.clear();
  EXPECT_TRUE(stay_together(config, 4));
}

TEST(GroupColumns, AreFoundInCocosImages) {
  Download download;
  Json coco{{"categories", {{{"id", 0}, {"name", "deer"}}, {{"id", 1}, {"name", "fox"}}}}};
  for (const Download::File& file : download.pictures("images/{1}.jpg", {"deer", "fox"}, 15)) {
    coco["images"].push_back(
        {{"id", file.number}, {"file_name", file.name()}, {"seq_id", file.number / 3}});
    coco["annotations"].push_back({{"image_id", file.number}, {"category_id", file.number / 15}});
  }
  write_text(download.data() / "traps.json", coco.dump());
  EXPECT_TRUE(stay_together(download.config(), 3));
}

TEST(GroupColumns, UnderAnyOtherHeadingAreOffered) {
  Download download;
  std::string table = "path,label,tile\n";
  for (const Download::File& file : download.pictures("images/{1}.jpg"))
    table += fmt::format("{},{},T{}\n", file.path, file.label, file.number / 2);
  write_text(download.data() / "labels.csv", table);
  EXPECT_TRUE(ended(run({kExecutable, "init", download.experiment(), "--data", download.data(),
                         "--recipe", "scratch"}),
                    0, {"data_loader.group_column=tile"}));
}

TEST(GivenSplits, AFileThatIsAlsoScoredLeavesTraining) {
  Download download;
  const std::vector<Download::File> files = download.pictures("images/{1}.jpg");
  download.table("train.csv", "path,label", "{4},{0}", {files.begin() + 2, files.end() - 2});
  download.table("val.csv", "path,label", "{4},{0}", {files[0], files[2], files[15]});
  fs::copy(download.data() / files[12].path, download.data() / files[15].path,
           fs::copy_options::overwrite_existing);
  const Splits splits = divided(data_spec(download.config()));
  EXPECT_EQ(splits.train.paths.size(), 10);
  EXPECT_THAT(splits.train.paths,
              Not(testing::Contains(testing::AnyOf(files[2].path, files[12].path))));
  EXPECT_EQ(splits.val.paths.size(), 3);
  EXPECT_TRUE(splits.val.leaked.empty());
}

}  // namespace
}  // namespace trainer::test
