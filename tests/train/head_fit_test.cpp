#include "train/head_fit.h"

#include <numeric>

#include "checkpoint/pth.h"
#include "support/support.h"

namespace trainer::test {
namespace {

Examples examples_from(const at::Tensor& features, const at::Tensor& targets) {
  const auto rows_of = [](const at::Tensor& table) {
    return [table](std::span<const int64_t> rows) {
      return table.index_select(0, at::tensor(at::IntArrayRef(rows.data(), rows.size())));
    };
  };
  Examples examples{rows_of(features), rows_of(targets), std::vector<int>(features.size(0))};
  for (size_t i = 0; i < examples.folds.size(); ++i)
    examples.folds[i] = static_cast<int>(i % HeadFit::kFolds);
  return examples;
}

// Of very different spreads, and far from 0.
at::Tensor odd_features(int64_t rows, int64_t width) {
  return at::randn({rows, width}) * at::logspace(-1, 1, width) + 5;
}

using HeadFits = OnEachDevice;
INSTANTIATE_ON_EACH_DEVICE(HeadFits);

TEST_P(HeadFits, ConvergeToScikitLearnsModelForEachTask) {
  at::manual_seed(0);
  // The second has more rows than choose the penalty.
  for (const auto& [name, rows] : {std::pair<std::string, int64_t>{"classification", 150},
                                   {"classification", HeadFit::kMaxValidated + 3000},
                                   {"multilabel", 200},
                                   {"regression", 90}}) {
    const at::Tensor features = odd_features(rows, 12);
    at::Tensor targets = (features - 5).mm(at::randn({12, 4})) / 8 + at::randn({rows, 4});
    if (name == "classification") targets = targets.argmax(1);
    if (name == "multilabel") targets = (targets > 0).to(at::kChar);
    if (name == "regression") targets = targets.to(at::kDouble);
    const auto task = make_task(
        {name, {"a", "b", "c", "d"}, {std::vector(4, 0.0), std::vector(4, 1.0)}}, {}, device());
    const HeadFit fit(examples_from(features, targets), *task, 4, device(),
                      [](std::string_view) {});
    at::Tensor outputs = fit.on_all_rows().first(features);
    if (name != "regression")
      outputs = name == "classification" ? outputs.softmax(1) : outputs.sigmoid();

    const TempDir folder;
    c10::impl::GenericDict saved(c10::StringType::get(), c10::AnyType::get());
    saved.insert("features", features);
    saved.insert("targets", targets);
    std::string bytes;
    write_pth(saved, [&](std::string_view part) { bytes += part; });
    write_text(folder / "rows.pth", bytes);
    const Answer theirs =
        ask_oracle("scores.linear_model",
                   {{"file", folder / "rows.pth"}, {"task", name}, {"penalty", fit.penalty()}});
    EXPECT_TRUE(close(outputs, theirs.tensor(), 3e-3)) << name << rows;
  }
}

TEST(HeadFit, NoiseGetsAStrongPenaltyAndNoCreditWhenHeldOut) {
  at::manual_seed(0);
  const at::Tensor labels = at::randint(2, {100}, at::kLong);
  const at::Tensor noise = at::randn({100, 200});
  const auto task = make_task({});
  std::vector<int64_t> rows(100);
  std::iota(rows.begin(), rows.end(), 0);
  const auto right = [&](const HeadFit& fit) {
    return fit.held_out(rows).argmax(1).eq(labels).sum().item<int64_t>();
  };
  const HeadFit of_noise(examples_from(noise, labels), *task, 2, at::kCPU, [](std::string_view) {});
  const HeadFit of_signal(examples_from(noise + labels.unsqueeze(1), labels), *task, 2, at::kCPU,
                          [](std::string_view) {});
  EXPECT_GT(of_noise.penalty(), 100 * of_signal.penalty());
  EXPECT_LT(right(of_noise), 66);
  EXPECT_EQ(right(of_signal), 100);
}

TEST(HeadFit, TakesOnePartConstantFeaturesAndAnAbsentClass) {
  Examples examples = examples_from(at::ones({4, 3}), at::tensor({0, 0, 0, 1}, at::kLong));
  examples.folds.assign(4, 2);
  const auto task = make_task({});
  const HeadFit fit(examples, *task, 3, at::kCPU, [](std::string_view) {});
  EXPECT_FALSE(fit.validated());
  EXPECT_TRUE(close(fit.on_all_rows().first(at::ones({3})).softmax(0),
                    at::tensor({0.75, 0.25, 0.0}), 1e-2));
}

TEST(Doubts, NameTheWrongLabelOfEachTaskAndNoOther) {
  at::manual_seed(0);
  const auto only_doubt = [](const std::string& name, const at::Tensor& outputs,
                             const at::Tensor& targets) {
    const std::vector<SuspectLabel> suspect_labels =
        make_task({name, {"a", "b"}})->suspect_labels(outputs, targets);
    return suspect_labels.size() == 1
               ? fmt::format("{} {}", suspect_labels[0].row, suspect_labels[0].likely)
               : fmt::format("{} doubts", suspect_labels.size());
  };
  const at::Tensor logits = at::tensor({4.0F, -4.0F, -4.0F, 4.0F, 0.2F, -0.2F}).view({3, 2});
  EXPECT_EQ(only_doubt("classification", logits, at::tensor({0, 0, 1}, at::kLong)), "1 b");
  EXPECT_EQ(
      only_doubt("multilabel", logits, at::tensor({-1, -1, 1, 1, 0, 1}, at::kChar).view({3, 2})),
      "1 b");
  const at::Tensor values = at::ones({40, 2});
  const at::Tensor measured = values + at::randn({40, 2}, at::kDouble) / 10;
  measured[7][1] = 5;
  measured[8][0] = NAN;
  EXPECT_EQ(only_doubt("regression", values, measured), "7 1, 1");
}

}  // namespace
}  // namespace trainer::test
