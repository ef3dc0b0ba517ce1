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

TEST(Temperature, IsSciPysWithinBoundsAndOneWhereNothingTells) {
  for (const double scale : {0.4, 3.0}) {
    const Answer scipy = ask_oracle("deployment.temperature", {{"scale", scale}});
    const at::Tensor logits = scipy["logits"].tensor();
    const at::Tensor labels = scipy["labels"].tensor();
    EXPECT_NEAR(fit_temperature(logits, labels), scipy["temperature"].number(), 1e-3);
    EXPECT_NEAR(fit_temperature(logits * 1000, labels), 10, 1e-3);
    EXPECT_EQ(fit_temperature(logits.slice(0, 0, 49), labels.slice(0, 0, 49)), 1);
    EXPECT_EQ(fit_temperature(logits, logits.argmax(1)), 1);
  }
}

TEST(Unknown, KeepsWhatIsLikeTheTrainingFeaturesAndFlagsTheRest) {
  at::manual_seed(0);
  const at::Tensor kinds = at::randn({12, 64});
  const auto draw = [&](int64_t first, int64_t end, int64_t each) {
    const at::Tensor means = kinds.slice(0, first, end).repeat_interleave(each, 0);
    return means + 0.5 * at::randn_like(means);
  };
  Calibration calibration;
  calibration.summarize(draw(0, 10, 100), draw(0, 10, 500), 10);
  EXPECT_EQ(calibration.centres.size(0), 128);
  const auto share = [&](const at::Tensor& features) {
    return calibration.is_unknown(features).to(at::kFloat).mean().item<double>();
  };
  EXPECT_NEAR(share(draw(0, 10, 500) * 7), 0.05, 0.015);
  EXPECT_EQ(share(draw(10, 12, 100)), 1);
}

TEST(Unknown, FlagsAVariedClassLessOftenThanOneScaleWould) {
  at::manual_seed(0);
  const at::Tensor kinds = at::randn({2, 64});
  const auto draw = [&](int kind, int64_t count) {
    return kinds[kind] + (kind == 0 ? 0.5 : 0.6) * at::randn({count, 64});
  };
  Calibration calibration;
  calibration.summarize(at::cat({draw(0, 500), draw(1, 500)}), at::cat({draw(0, 960), draw(1, 40)}),
                        2);
  const at::Tensor varied = draw(1, 1000);
  const auto flagged = calibration.is_unknown(varied).sum().item<int64_t>();
  calibration.scales.fill_(1);
  const at::Tensor usual = calibration.distances(at::cat({draw(0, 960), draw(1, 40)}));
  EXPECT_LT(flagged,
            0.7 * (calibration.distances(varied) > usual.quantile(0.95)).sum().item<double>());
}

using Trust = OnEachDevice;

TEST_P(Trust, AFinishedRunPredictsWithConfidenceAndOtherSnapshotsWithout) {
  const TinyExperiment experiment(8, 10);
  const Words keys{"device=" + GetParam(), "tf32=false"};
  ASSERT_TRUE(ended(experiment.train(keys), 0, {"Calibrated on 60 validation samples"}));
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
  const double temperature = fit_temperature(at::stack(logits), at::tensor(labels));
  EXPECT_GT(std::abs(temperature - 1), 0.02);
  EXPECT_NEAR(lines[0]["confidence"], (logits[0] / temperature).softmax(0).max().item<double>(),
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
