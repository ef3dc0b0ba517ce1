#include "loader/sampler.h"
#include "support/support.h"

namespace trainer::test {
namespace {

std::vector<int64_t> epoch_of(const Sampling& sampling, int epoch) {
  return training_plans(12, {12}, 0, epoch, 0, sampling)().value_or(BatchPlan{}).indices;
}

TEST(Sampling, RepeatsKeepTheEpochsLength) {
  const std::vector<int64_t> plain = epoch_of({}, 0);
  const std::vector<int64_t> repeated = epoch_of({.repeats = 3}, 0);
  ASSERT_EQ(repeated.size(), 12);
  for (size_t i = 0; i < 12; ++i) EXPECT_EQ(repeated[i], plain[i / 3]);
}

TEST(Sampling, BalancedClassesComeEquallyOftenAndGoRoundTheirSamples) {
  const Sampling balanced{.classes = {{0}, {1, 2}, {3, 4, 5, 6, 7, 8, 9, 10, 11}}};
  std::set<int64_t> ever;
  for (int epoch = 0; epoch < 20; ++epoch) {
    std::map<int64_t, int> counts;
    for (const int64_t index : epoch_of(balanced, epoch)) {
      ++counts[index];
      ever.insert(index);
    }
    EXPECT_THAT((std::array{counts[0], counts[1], counts[2]}), ElementsAre(4, 2, 2));
    EXPECT_EQ(counts.size(), 3 + 4);
  }
  EXPECT_EQ(ever.size(), 12);
}

}  // namespace
}  // namespace trainer::test
