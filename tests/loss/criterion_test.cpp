#include "loss/criterion.h"

#include "support/support.h"

namespace trainer::test {
namespace {

using LossTest = OnEachDevice;

TEST_P(LossTest, MatchesTimm) {
  const Answer timm = ask_oracle("solvers.losses");
  const at::Tensor logits = timm["logits"].tensor().to(device());
  const at::Tensor labels = timm["labels"].tensor().to(device());
  const at::Tensor shares = timm["shares"].tensor().to(device());
  const at::Tensor given = timm["weights"].tensor().to(at::kDouble);
  const std::vector weights(given.data_ptr<double>(), given.data_ptr<double>() + given.numel());
  const Targets whole{labels};
  const Targets mixed{labels, labels.flip(0), shares};
  const auto expect = [&](const char* name, const CriterionOptions& options, const Targets& targets,
                          const at::Tensor& teacher = {}) {
    EXPECT_TRUE(
        close(Criterion(options, device())(logits, targets, teacher), timm[name].tensor(), 1e-6))
        << name;
  };
  expect("plain", {}, whole);
  expect("smoothed", {0.2}, whole);
  expect("soft", {0.2}, mixed);
  expect("weighted", {0.2, weights}, whole);
  expect("weighted_soft", {0.2, weights}, mixed);
  expect("binary", {0.2, weights, BinaryOptions{.positive_weight = 3}}, whole);
  expect("binary_soft", {0.2, {}, BinaryOptions{.sum_classes = true, .target_threshold = 0.2}},
         mixed);
  expect("jsd", {.smoothing = 0.2, .consistent_views = 3}, whole);
  expect("distilled", {.smoothing = 0.2, .teacher_share = 0.7, .temperature = 4}, mixed,
         timm["teacher"].tensor().to(device()));
}

INSTANTIATE_ON_EACH_DEVICE(LossTest);

}  // namespace
}  // namespace trainer::test
