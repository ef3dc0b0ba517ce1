#include "core/text.h"
#include "support/experiment.h"

namespace trainer::test {
namespace {

using Parity = OnEachDevice;

// The images are 40 pixels wide and are not resized, so both sides see the same bytes.
TEST_P(Parity, ARunWithScheduleClippingAndEmaMatchesTimm) {
  const std::vector<std::tuple<std::string, std::string, double, double>> recipes{
      {"sgd", "norm", 1, 0.05}, {"momentum", "agc", 0.01, 0.002}, {"adamw", "value", 0.01, 2e-4}};
  for (const auto& [opt, clip_mode, clip, lr] : recipes) {
    SCOPED_TRACE(opt);
    const TinyExperiment experiment(3, 2);
    const Answer timm = ask_oracle("runs.train", {{"folder", experiment.folder()},
                                                  {"size", 40},
                                                  {"opt", opt},
                                                  {"clip_mode", clip_mode},
                                                  {"clip", clip},
                                                  {"lr", lr}});
    ASSERT_TRUE(
        ended(experiment.train({"device=" + GetParam(),
                                "tf32=false",
                                "model.name=resnet18",
                                "data_loader.batch_size=18",
                                "model.initial_checkpoint=" + (experiment / "initial.pth").string(),
                                "model.model_ema=true",
                                "model.model_ema_decay=0.6",
                                fmt::format("model.model_ema_force_cpu={}", opt == "adamw"),
                                "augmentation.no_aug=true",
                                "augmentation.img_size=40",
                                "augmentation.crop_pct=1",
                                "solver.opt=" + opt,
                                "solver.opt_eps=1e-3",
                                "solver.weight_decay=0.05",
                                "solver.clip_mode=" + clip_mode,
                                fmt::format("solver.clip_grad={}", clip),
                                fmt::format("solver.lr={}", lr),
                                "solver.sched=cosine",
                                "solver.epochs=5",
                                "solver.warmup_epochs=2"}),
              0));

    // Compared as changes from the initial weights, or a wrong update could hide behind them.
    const StateDict initial = load_snapshot(experiment / "initial.pth").weights;
    const auto change = [&](const StateDict& state) {
      std::vector<at::Tensor> parts;
      for (size_t i = 0; i < state.size(); ++i) {
        if (state[i].first.ends_with("weight"))
          parts.push_back((state[i].second - initial[i].second).flatten());
      }
      return at::cat(parts);
    };
    const Snapshot snapshot = experiment.snapshot();
    for (const auto& [ours, theirs] : {std::pair{snapshot.weights, timm["weights"].tensors()},
                                       {snapshot.ema, timm["ema"].tensors()}}) {
      EXPECT_TRUE(close(ours, theirs, 1e-3, 1e-5));
      EXPECT_LT(((change(ours) - change(theirs)).norm() / change(theirs).norm()).item<double>(),
                5e-3);
    }
    const Summary summary = experiment.summary();
    const std::vector<Answer> rows = timm["rows"].items();
    ASSERT_EQ(summary.size(), rows.size());
    for (size_t epoch = 0; epoch < rows.size(); ++epoch) {
      for (const char* column :
           {"lr", "train_loss", "eval_loss", "eval_top1", "eval_top5", "ema_loss"}) {
        const double expected = rows[epoch][column].number();
        EXPECT_NEAR(summary[epoch].at(column), expected, 1e-3 * expected)
            << column << " in epoch " << epoch;
      }
    }
  }
}

INSTANTIATE_ON_EACH_DEVICE(Parity);

TEST(Python, OpensASnapshotSafelyAndTimmPredictsTheSame) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(
      experiment.train({"model.name=resnet18", "augmentation.img_size=40",
                        "augmentation.crop_pct=1", "augmentation.mean=[0.3]", "solver.epochs=1"}),
      0));
  const Answer timm = ask_oracle(
      "runs.open_snapshot",
      {{"file", experiment / "snapshot/model_best.pth.tar"}, {"images", experiment / "data/val"}});
  EXPECT_EQ(timm["keys"].text(), "epoch arch metric state_dict state_dict_ema optimizer trainer");
  EXPECT_EQ(timm["epoch"].number(), 1);

  const Outcome predicted = experiment.call({"predict", "--logits"}, {experiment / "data/val"});
  ASSERT_TRUE(ended(predicted, 0));
  std::vector<at::Tensor> logits;
  for (const std::string_view line : split(trim(predicted.out), '\n')) {
    logits.push_back(at::tensor(Json::parse(line)["logits"].get<std::vector<float>>()));
  }
  EXPECT_TRUE(close(at::stack(logits), timm["logits"].tensor(), 1e-4));
}

}  // namespace
}  // namespace trainer::test
