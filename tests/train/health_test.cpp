#include <fstream>

#include "media/decode.h"
#include "support/experiment.h"

// Runs whose numbers or resources go wrong.

namespace trainer::test {
namespace {

// With these, any blue in an image becomes infinite.
const Words kBlueOverflows{"augmentation.no_aug=true", "augmentation.mean=[0.5,0.5,0]",
                           "augmentation.std=[0.25,0.25,1e-40]"};

bool all_finite(const StateDict& state) {
  return std::ranges::all_of(
      state, [](const auto& entry) { return entry.second.isfinite().all().template item<bool>(); });
}

TEST(NonFinite, AllRanksSkipTheOneBatchThatOverflowsAndStayClean) {
  const TinyExperiment experiment;
  for (const auto& entry : fs::recursive_directory_iterator(experiment / "data")) {
    if (entry.is_directory()) continue;
    const at::Tensor pixels = tensor_of(decode_image(read_text(entry.path())));
    pixels.select(2, 2).fill_(entry.path() == experiment / "data/train/moon/0.png" ? 255 : 0);
    save_image(entry.path(), image_of(pixels));
  }
  ASSERT_TRUE(
      ended(experiment.train(kBlueOverflows + Words{"--nproc=2", "BN.dist_bn=reduce",
                                                    "model.model_ema=true", "solver.epochs=3"}),
            0, {"skipped 1 of"}));
  const Snapshot snapshot = experiment.snapshot();
  for (const EpochRecord& record : snapshot.state.history) {
    EXPECT_EQ(record.train.skipped, 1);
    EXPECT_TRUE(std::isfinite(record.train.mean_loss() + record.eval.loss + record.ema.loss));
  }
  EXPECT_EQ(snapshot.optimizer.at(0).second.item<float>(), 6);
  EXPECT_TRUE(all_finite(snapshot.weights) && all_finite(snapshot.ema) &&
              all_finite(snapshot.rank_statistics));
}

TEST(NonFinite, ARunThatStaysSoStopsAndKeepsItsLastFiniteSnapshot) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train(), 0));
  const std::string last = read_text(experiment / "snapshot/last.pth.tar");
  const Words longer = kBlueOverflows + Words{"solver.epochs=100"};
  EXPECT_TRUE(ended(experiment.train(longer), 1, {"diverged", "of epoch 3"}));
  EXPECT_TRUE(ended(experiment.train(longer + Words{"--nproc=2", "solver.max_skipped_updates=2"}),
                    1, {"2 updates in a row"}));
  EXPECT_TRUE(ended(experiment.train({"solver.epochs=100", "solver.lr=1e30"}), 1, {"solver.lr"}));
  EXPECT_EQ(read_text(experiment / "snapshot/last.pth.tar"), last);
  EXPECT_EQ(experiment.summary().size(), 2);
}

TEST(Ema, ADecayTooSlowForTheRunGetsAWarningAndBothScoresAreLogged) {
  const TinyExperiment experiment;
  ASSERT_TRUE(
      ended(experiment.train({"model.model_ema=true", "model.model_ema_decay=0.9999"}), 0,
            {"warning: command line: model.model_ema_decay", "initial weights", "; EMA top-1"}));
  const auto row = experiment.summary().at(1);
  EXPECT_NE(row.at("eval_loss"), row.at("ema_loss"));
  const Outcome ema = experiment.call(
      {"eval"}, {"--weights=ema", "--checkpoint", experiment / "snapshot/last.pth.tar"});
  EXPECT_NEAR(Json::parse(ema.out)["loss"].get<double>(), row.at("ema_loss"), 1e-8);
}

TEST(Memory, RunningOutSaysWhatToChange) {
  const TinyExperiment experiment;
  const Words limited{"sh", "-c", "ulimit -d 2000000 && exec \"$@\"", "sh"};
  EXPECT_TRUE(ended(run(limited + experiment.command({"augmentation.img_size=2000"})), 1,
                    {"out of memory", "data_loader.batch_size"}));
}

TEST(Memory, AndOpenFilesStayFlatOverManyEpochs) {
  const TinyExperiment experiment;
  Process process(experiment.command(everything_on() +
                                     Words{"solver.epochs=10000", "solver.recovery_steps=2"}));
  const fs::path proc = fmt::format("/proc/{}", process.pid());
  // The least of several readings, since a snapshot may be in flight at any one.
  const auto usage_near = [&](int epoch) {
    std::pair<int64_t, size_t> least{INT64_MAX, SIZE_MAX};
    for (int i = 0; i < 8; ++i) {
      process.await(fmt::format("Epoch {}/10000 [1/", epoch + i + 1));
      int64_t mapped = 0;
      int64_t resident = 0;
      std::ifstream(proc / "statm") >> mapped >> resident;
      least = {std::min(least.first, resident * 4096),
               std::min(least.second, names_in(proc / "fd").size())};
    }
    return least;
  };
  const auto [early_bytes, early_files] = usage_near(15);
  const auto [late_bytes, late_files] = usage_near(100);
  EXPECT_LT(late_bytes - early_bytes, 8 << 20);
  EXPECT_LE(late_files, early_files + 1);
}

}  // namespace
}  // namespace trainer::test
