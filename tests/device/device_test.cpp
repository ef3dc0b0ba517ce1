#include "device/device.h"

#include <sys/resource.h>

#include "device/arena.h"
#include "device/cpu_allocator.h"
#include "support/support.h"

namespace trainer::test {
namespace {

TEST(Arena, BlocksNeverOverlapAndFreedOnesMerge) {
  constexpr size_t kSegment = 1 << 20;
  Arena arena(kSegment);
  Rng rng = test_rng(0);
  std::map<char*, size_t> live;
  for (int i = 0; i < 5000; ++i) {
    if (live.size() > 20) {
      const auto victim = std::next(live.begin(), rng.below(std::ssize(live)));
      ASSERT_TRUE(arena.release(victim->first));
      live.erase(victim);
    }
    const size_t bytes = rng.between(1, 20000);
    const auto [block, is_new] = live.emplace(static_cast<char*>(arena.allocate(bytes)), bytes);
    ASSERT_TRUE(is_new);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block->first) % Arena::kAlignment, 0);
    ASSERT_TRUE(block == live.begin() ||
                std::prev(block)->first + std::prev(block)->second <= block->first);
    ASSERT_TRUE(std::next(block) == live.end() || block->first + bytes <= std::next(block)->first);
  }
  for (const auto& block : live) arena.release(block.first);
  EXPECT_NE(arena.allocate(kSegment), nullptr);
  EXPECT_EQ(arena.mapped_bytes(), kSegment);
  EXPECT_FALSE(arena.release(&rng));
  EXPECT_EQ(arena.allocate(size_t{1} << 60), nullptr);
}

TEST(CpuAllocator, ASecondRoundOfActivationsFaultsNoPagesIn) {
  install_cpu_allocator();
  const auto faults_of_a_round = [] {
    rusage before{};
    rusage after{};
    getrusage(RUSAGE_THREAD, &before);
    at::ones({25'000'000}).mul(2);
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_minflt - before.ru_minflt;
  };
  EXPECT_GT(faults_of_a_round(), 90);  // 200 MB, even in huge pages
  EXPECT_LT(faults_of_a_round(), 20);
}

using AutocastTest = OnEachDevice;

TEST_P(AutocastTest, LowersPrecisionInItsScopeAndForgetsCachedWeights) {
  const at::Tensor weight = at::ones({2, 2}, device()).requires_grad_();
  const auto product = [&] {
    const Autocast autocast(device(), at::kBFloat16);
    return at::linear(at::ones({1, 2}, device()), weight);
  };
  EXPECT_EQ(product().scalar_type(), at::kBFloat16);
  weight.detach().mul_(3);
  EXPECT_EQ(product()[0][0].item<float>(), 6);
  EXPECT_EQ(at::linear(weight, weight).scalar_type(), at::kFloat);
}

INSTANTIATE_ON_EACH_DEVICE(AutocastTest);

TEST(StateDict, AMismatchIsListedAndCopiesNothing) {
  const StateDict target{{"a", at::zeros({2})}, {"b", at::zeros({2})}, {"c", at::zeros({2})}};
  const StateDict source{{"a", at::ones({2})}, {"b", at::ones({3})}, {"d", at::ones({2})}};
  EXPECT_THAT(refusal([&] { copy_state(source, target, "w.pth"); }),
              AllOf(HasSubstr("w.pth"), HasSubstr("1 missing: c"), HasSubstr("1 unexpected: d"),
                    HasSubstr("b is [3] but should be [2]")));
  EXPECT_EQ(target[0].second.sum().item<float>(), 0);
}

}  // namespace
}  // namespace trainer::test
