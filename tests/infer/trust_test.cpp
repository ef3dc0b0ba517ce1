#include "core/text.h"
#include "infer/calibration.h"
#include "infer/heat_map.h"
#include "media/decode.h"
#include "resolve/resolve.h"
#include "support/experiment.h"
#include "support/labelled.h"
#include "support/paths.h"

// Confidence, unknown pictures and heat maps.

namespace trainer::test {
namespace {

std::vector<Json> lines_of(const Outcome& outcome) {
  EXPECT_TRUE(ended(outcome, 0));
  std::vector<Json> lines;
  for (const std::string_view line : split(trim(outcome.out), '\n'))
    lines.push_back(Json::parse(line));
  return lines;
}

TEST(Confidence, HasTheTemperatureAndOffsetsThatSciPyFinds) {
  for (const double scale : {0.4, 3.0}) {
    const Answer scipy = ask_oracle("deployment.calibration", {{"scale", scale}});
    Calibration calibration;
    calibration.fit_confidence({scipy["logits"].tensor(), scipy["labels"].tensor()}, {});
    EXPECT_NEAR(calibration.temperature.value_or(0), scipy["temperature"].number(), 1e-3);
    EXPECT_TRUE(close(calibration.offsets, scipy["offsets"].tensor(), 0, 2e-3));
  }
}

// One class in 21, with the logits that a loss which weighs both classes alike would learn.
LabelledOutputs under_class_weights(int64_t count) {
  const at::Tensor labels = (at::arange(count) % 21 == 0).to(at::kLong);
  const at::Tensor odds = 2 * (at::randn({count}) + 2 * labels - 1);
  return {at::stack({-odds / 2, odds / 2}, 1), labels};
}

TEST(Confidence, IsRightForARareClassUnderClassWeights) {
  at::manual_seed(0);
  Calibration calibration;
  calibration.fit_confidence(under_class_weights(420), std::array{1.0, 20.0});
  const LabelledOutputs fresh = under_class_weights(42'000);
  const at::Tensor said_rare = fresh.logits.argmax(1) == 1;
  const auto mean_there = [&](const at::Tensor& values) {
    return values.masked_select(said_rare).to(at::kDouble).mean().item<double>();
  };
  EXPECT_GT(mean_there(Calibration{}.confidence(fresh.logits)), mean_there(fresh.labels) + 0.4);
  EXPECT_NEAR(mean_there(calibration.confidence(fresh.logits)), mean_there(fresh.labels), 0.06);
}

TEST(Confidence, HardlyMovesWithOneBorderlineSample) {
  const at::Tensor labels = at::arange(91) % 2;
  const auto temperature = [&](double margin) {
    const at::Tensor logits = 3 * at::one_hot(labels).to(at::kFloat);
    logits[0][0] = margin;
    Calibration calibration;
    calibration.fit_confidence({logits, labels}, {});
    return calibration.temperature.value_or(0);
  };
  EXPECT_NEAR(temperature(-0.1), temperature(0.1), 0.02);
  EXPECT_GT(temperature(-0.1), 0.5);
}

double share_unknown(const Calibration& calibration, const at::Tensor& features) {
  return calibration.is_unknown(features).to(at::kFloat).mean().item<double>();
}

TEST(Unknown, KeepsWhatIsLikeTheTrainingFeaturesAndFlagsTheRest) {
  at::manual_seed(0);
  const at::Tensor kinds = at::randn({12, 64});
  const auto draw = [&](int64_t first, int64_t end, int64_t each) {
    const at::Tensor means = kinds.slice(0, first, end).repeat_interleave(each, 0);
    return means + 0.5 * at::randn_like(means);
  };
  Calibration calibration;
  calibration.fit_unknown(draw(0, 10, 100), {}, draw(0, 10, 500), /*is_frozen=*/false);
  EXPECT_NEAR(share_unknown(calibration, draw(0, 10, 500) * 7), 0.04, 0.015);
  EXPECT_EQ(share_unknown(calibration, draw(10, 12, 100)), 1);
}

TEST(Unknown, HoldsWithFourValidationSamplesAndWithBursts) {
  at::manual_seed(0);
  const at::Tensor kind = at::randn({64});
  const auto draw = [&](int64_t count) { return kind + 0.5 * at::randn({count, 64}); };
  std::vector<int32_t> groups(130);
  for (int32_t i = 0; i < 130; ++i) groups[i] = i / 5;
  double flagged = 0;
  for (int trial = 0; trial < 50; ++trial) {
    Calibration calibration;
    calibration.fit_unknown(draw(26).repeat_interleave(5, 0) + 0.01 * at::randn({130, 64}), groups,
                            draw(4), /*is_frozen=*/true);
    flagged += share_unknown(calibration, draw(200)) / 50;
  }
  EXPECT_LT(flagged, 0.08);
}

TEST(Unknown, AsStoredInFormat3GoesByItsScales) {
  const Calibration stored = Calibration::from({{"most_distance", at::scalar_tensor(0.1)},
                                                {"centres", at::eye(2)},
                                                {"scales", at::tensor({1.0F, 4.0F})}});
  EXPECT_TRUE(stored.is_unknown(at::tensor({4.0F, 3.0F, 3.0F, 4.0F}).view({2, 2}))
                  .equal(at::tensor({1, 0}).to(at::kBool)));
}

using Trust = OnEachDevice;

TEST_P(Trust, AFinishedRunPredictsWithConfidenceAndOtherSnapshotsWithout) {
  const TinyExperiment experiment(8, 10);
  const Words keys{"device=" + GetParam(), "tf32=false"};
  ASSERT_TRUE(ended(experiment.train(keys), 0, {"Calibrated on 60 held-out samples"}));
  const fs::path best = experiment / "snapshot/model_best.pth.tar";
  const auto written = fs::last_write_time(best);
  EXPECT_TRUE(succeeded_without(experiment.train(keys), "Calibrated"));
  EXPECT_EQ(fs::last_write_time(best), written);

  const Words predict{"predict", "--logits"};
  const Words files = keys + Words{experiment / "data/val"};
  const std::vector<Json> lines = lines_of(experiment.call(predict, files));
  const ClassNames classes = experiment.snapshot().state.classes;
  std::vector<at::Tensor> logits;
  std::vector<int64_t> labels;
  for (const Json& line : lines) {
    logits.push_back(at::tensor(line["logits"].get<std::vector<double>>()));
    const std::string folder = fs::path(line["path"].get<std::string>()).parent_path().filename();
    labels.push_back(std::ranges::find(classes, folder) - classes.begin());
  }
  Calibration expected;
  expected.fit_confidence({at::stack(logits), at::tensor(labels)}, {});
  const double temperature = expected.temperature.value_or(1);
  EXPECT_GT(
      std::abs(lines[0]["confidence"].get<double>() - lines[0]["top"][0]["prob"].get<double>()),
      5e-3);
  EXPECT_NEAR(
      lines[0]["confidence"],
      (logits[0] / temperature + expected.offsets).softmax(0)[logits[0].argmax()].item<double>(),
      1e-3);
  EXPECT_NEAR(lines[0]["top"][0]["prob"], logits[0].softmax(0).max().item<double>(), 1e-6);
  EXPECT_THAT(
      std::ranges::count_if(lines, [](const Json& line) { return line["unknown"] == true; }),
      AllOf(testing::Ge(1), testing::Le(3)));
  EXPECT_THAT(experiment.call({"predict", "--csv"}, files).out,
              testing::StartsWith("path,rank,index,label,prob,confidence,unknown\n"));

  const Words one = keys + Words{experiment / "data/train/ring/0.png"};
  const Outcome resized = experiment.call(predict, one + Words{"augmentation.img_size=32"});
  EXPECT_TRUE(ended(resized, 0, {"calibration is left out"}));
  EXPECT_FALSE(lines_of(resized)[0].contains("confidence"));
  const Words released{kExecutable, "predict", "--checkpoint",
                       fs::path(kSourceRoot) / "tests/released/run/snapshot/recovery-1-1.pth.tar"};
  EXPECT_EQ(lines_of(run(released + one))[0].size(), 2);
}

TEST_P(Trust, HeatMapsAreDrawnForEachKindOfModelAndReplaceNothing) {
  for (const Words& model : {Words{"model.grad_checkpointing=true"},
                             {"model.name=vit_tiny_patch16_224", "model.model_kwargs=[depth=2]",
                              "augmentation.img_size=32"}}) {
    const TinyExperiment experiment(2, 1);
    const Words keys = model + Words{"device=" + GetParam(), "solver.epochs=1", "solver.lr=1e-3"};
    ASSERT_TRUE(ended(experiment.train(keys), 0));
    EXPECT_THAT(read_json(experiment / "mistakes.json")["mistakes"][0]["heat"].get<std::string>(),
                testing::StartsWith("/9j/"));
    write_text(experiment / "heat/0.heat.jpg", "mine");
    const std::vector<Json> lines = lines_of(experiment.call(
        {"predict", "--heatmap", experiment / "heat"}, keys + Words{experiment / "data/train"}));
    EXPECT_EQ(names_in(experiment / "heat").size(), 13);
    EXPECT_EQ(read_text(experiment / "heat/0.heat.jpg"), "mine");
    EXPECT_EQ(decode_image(read_text(lines[5]["heatmap"].get<std::string>())).width(),
              model.size() == 1 ? 24 : 32);
  }
}

INSTANTIATE_ON_EACH_DEVICE(Trust);

// Its one output is the mean of the red channel.
class RedDetector : public Classifier {
 public:
  RedDetector() {
    append_as<Stage>("stage").append<Lambda>(
        [](const at::Tensor& x) { return at::avg_pool2d(x, 4).relu(); });
    begin_head();
    append_as<Lambda>("head", [](const at::Tensor& x) { return x.mean({2, 3}).slice(1, 0, 1); });
  }
};

TEST(HeatMap, GlowsWhereTheEvidenceIs) {
  const TinyExperiment experiment;
  const Specs specs =
      resolve(load_config(experiment.folder()), {.job = Request::Job::kBuild}).specs;
  const Runtime runtime(specs.compute, specs.model.input, Launch{});
  Image picture({24, 24}, {0, 0, 0});
  picture.fill({16, 0, 8, 8}, {255, 0, 0});
  picture.fill({0, 16, 8, 8}, {0, 0, 255});
  HostBatch batch;
  batch.plan.indices = {0};
  batch.pixels = tensor_of(picture).unsqueeze(0);
  batch.labels = at::zeros({1}, at::kLong);
  RedDetector model;
  const Image map =
      std::move(draw_heat_maps(model, *make_task({}), batch, at::ones({1, 1}), runtime)[0]);
  const auto glow_at = [&](int x, int y) { return map.pixel(x, y)[1] - map.pixel(x, y)[2]; };
  EXPECT_GT(glow_at(21, 2), 150);
  EXPECT_EQ(glow_at(2, 21), 0);
  EXPECT_EQ(glow_at(2, 2), 0);
}

}  // namespace
}  // namespace trainer::test
