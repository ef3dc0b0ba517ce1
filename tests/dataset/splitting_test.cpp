#include "dataset/split/splitting.h"

#include <set>

#include "support/experiment.h"
#include "support/labelled.h"

namespace trainer::test {
namespace {

// 600 files of three classes, in groups of any size that may span classes.
SampleList patients(int64_t seed, bool grouped) {
  Rng rng = test_rng(seed);
  SampleList list;
  for (int i = 0; i < 600; ++i) {
    const int64_t patient = rng.below(120);
    list.paths.push_back(fmt::format("{}-{}.jpg", seed, i));
    list.labels.push_back(static_cast<int32_t>(rng.below(10) == 0 ? 2 : patient % 2));
    if (grouped) list.groups.push_back(std::to_string(patient));
  }
  return list;
}

Words shared_groups(const SampleList& first, const SampleList& second) {
  Words shared;
  std::ranges::set_intersection(std::set(first.groups.begin(), first.groups.end()),
                                std::set(second.groups.begin(), second.groups.end()),
                                std::back_inserter(shared));
  return shared;
}

TEST(Splitting, AHoldoutKeepsEachGroupOnOneSide) {
  for (int seed = 0; seed < 20; ++seed) {
    SampleList train = patients(seed, /*grouped=*/true);
    const SampleList val = take_samples(train, choose_holdout(train, 0.2));
    EXPECT_THAT(shared_groups(train, val), testing::IsEmpty());
    EXPECT_EQ(train.paths.size() + val.paths.size(), 600);
    EXPECT_NEAR(static_cast<double>(val.paths.size()), 120, 10);
  }
  EXPECT_THAT(shared_groups(patients(0, true), patients(1, true)), Not(testing::IsEmpty()));
}

TEST(Splitting, AHoldoutDoesNotTakeHalfOfAClassForOneLargeGroup) {
  for (int seed = 0; seed < 20; ++seed) {
    SampleList train;
    for (int i = 0; i < 27; ++i) {
      train.paths.push_back(fmt::format("{}.jpg", i));
      train.labels.push_back(0);
      train.groups.push_back(fmt::format("{}-{}", seed, std::min(i / 6, 2)));
    }
    const Sides settled = keep_large_groups(train, 0.15);
    EXPECT_EQ(take_samples(train, choose_holdout(train, 0.15, settled)).paths.size(), 6);
  }
}

TEST(Splitting, FoldsHoldOutEachFileOnceAndEachClassEvenly) {
  for (const bool grouped : {false, true}) {
    const SampleList all = patients(1, grouped);
    std::multiset<std::string> held;
    for (int fold = 0; fold < 5; ++fold) {
      SampleList train = all;
      const SampleList val = take_samples(train, choose_fold(train, 5, fold));
      held.insert(val.paths.begin(), val.paths.end());
      EXPECT_THAT(shared_groups(train, val), testing::IsEmpty());
      EXPECT_NEAR(static_cast<double>(val.paths.size()), 120, grouped ? 5 : 0);
      for (int label = 0; label < 3 && !grouped; ++label)
        EXPECT_LT(std::abs(5 * class_sizes(val, 3)[label] - class_sizes(all, 3)[label]), 5);
    }
    EXPECT_EQ(held, std::multiset(all.paths.begin(), all.paths.end()));
  }
}

TEST(Splitting, OneTableGivesSplitsGroupsAndFoldsToARun) {
  const TinyExperiment experiment;
  std::string table = "file,class,Patient ID,split\n";
  for (int i = 0; i < 16; ++i) {
    const char* shape = i < 8 ? "ring" : "moon";
    table += fmt::format("train/{0}/{1}.png,{0},{2},{3}\n", shape, i % 8, i / 2,
                         i % 8 < 6 ? "train" : "Test");
  }
  write_text(experiment / "data/all.csv", table);
  const Words keys{"data_loader.label_file=" + (experiment / "data/all.csv").string(),
                   "data_loader.split_column=split", "data_loader.group_column=Patient ID",
                   "data_loader.folds=3", "data_loader.fold=1"};
  ASSERT_TRUE(ended(experiment.train(keys), 0, {"8 training and 4 validation"}));
  EXPECT_EQ(read_json(experiment / "test.json")["samples"], 4);
  EXPECT_TRUE(ended(experiment.train(keys + Words{"data_loader.fold=2"}), 2, {"use a new folder"}));
  EXPECT_TRUE(ended(experiment.train(keys + Words{"data_loader.fold=3"}), 2, {"data_loader.fold"}));
}

}  // namespace
}  // namespace trainer::test
