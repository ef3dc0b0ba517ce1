#include "device/accelerator.h"
#include "support/experiment.h"
#include "support/paths.h"

// Several ranks compute what one does.

namespace trainer::test {
namespace {

const Words kAugmented{"augmentation.aa=rand-m5",
                       "augmentation.reprob=0.5",
                       "augmentation.remode=pixel",
                       "model.model_ema=true",
                       "model.model_ema_decay=0.5",
                       "solver.epochs=1",
                       "tf32=false",
                       "channels_last=true"};

void expect_close_runs(const TinyExperiment& a, const TinyExperiment& b, double tolerance) {
  EXPECT_TRUE(close(a.snapshot().weights, b.snapshot().weights, tolerance, 1e-6));
  EXPECT_TRUE(close(a.snapshot().ema, b.snapshot().ema, tolerance, 1e-6));
  for (const char* column : {"train_loss", "eval_loss", "ema_loss"}) {
    EXPECT_NEAR(a.summary().at(0).at(column), b.summary().at(0).at(column), tolerance) << column;
  }
}

// One ReLU that flips by rounding would swamp a comparison, so start with all of them well open.
class OpenRelus {
 public:
  OpenRelus() {
    EXPECT_TRUE(ended(source_.train({"solver.epochs=1"}), 0));
    Snapshot start = source_.snapshot();
    for (const auto& [name, tensor] : start.weights) {
      if (name == "fc.weight") tensor.mul_(0.1);
      if (name.ends_with("bias") && name != "fc.bias") tensor.add_(5);
    }
    std::string bytes;
    write_snapshot(start, [&](std::string_view part) { bytes += part; });
    write_text(source_ / "open.pth", bytes);
  }
  Words as_start() const {
    return {"model.initial_checkpoint=" + (source_ / "open.pth").string(), "solver.lr=0.005"};
  }

 private:
  TinyExperiment source_;
};

class Ranks : public OnEachDevice {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda" && accelerator::device_count() < 2)
      GTEST_SKIP() << "NCCL needs two GPUs";
  }
  static Words recipe(int batch_size) {
    return kAugmented +
           Words{"device=" + GetParam(), fmt::format("data_loader.batch_size={}", batch_size)};
  }
};

TEST_P(Ranks, TwoWithSyncBatchNormMatchOneWithTwiceTheBatch) {
  const OpenRelus open;
  const Words synced = recipe(8) + open.as_start() + Words{"BN.sync_bn=true"};
  const TinyExperiment alone;
  const TinyExperiment under_torchrun;
  const TinyExperiment under_nproc;
  const TinyExperiment unsynced;
  ASSERT_TRUE(ended(alone.train(recipe(16) + open.as_start()), 0));
  ASSERT_TRUE(
      ended(run(under_torchrun.torchrun({"--nproc-per-node=2"}, synced)), 0, {"each of 2 ranks"}));
  ASSERT_TRUE(ended(under_nproc.train(synced + Words{"--nproc=2"}), 0));
  expect_close_runs(under_torchrun, alone, 1e-4);
  expect_close_runs(under_nproc, alone, 1e-4);
  ASSERT_TRUE(ended(unsynced.train(recipe(8) + open.as_start() + Words{"--nproc=2"}), 0));
  EXPECT_FALSE(close(unsynced.snapshot().weights, alone.snapshot().weights, 1e-2, 1e-6));
}

TEST_P(Ranks, SyncBatchNormWorksUnderMixedPrecision) {
  const Words amp{"amp=true", "amp_dtype=bfloat16"};
  const TinyExperiment one;
  const TinyExperiment two;
  ASSERT_TRUE(ended(one.train(recipe(16) + amp), 0));
  ASSERT_TRUE(ended(two.train(recipe(8) + amp + Words{"BN.sync_bn=true", "--nproc=2"}), 0));
  const double norm = one.snapshot().state.history.at(0).train.mean_grad_norm();
  EXPECT_NEAR(two.snapshot().state.history.at(0).train.mean_grad_norm(), norm, 0.01 * norm);
}

// BatchNorm sees the same batches of 4 in all three, so only its running statistics may differ.
TEST_P(Ranks, AccumulationAndRanksAreInterchangeable) {
  const auto parameters = [](const Words& layout, int train_per_class = 8) {
    const TinyExperiment experiment(train_per_class);
    EXPECT_TRUE(ended(
        experiment.train(recipe(4) + Words{"augmentation.mixup=1", "model.drop=0.2"} + layout), 0));
    StateDict state = experiment.snapshot().weights;
    std::erase_if(state, [](const auto& entry) {
      return !entry.first.ends_with("weight") && !entry.first.ends_with("bias");
    });
    return state;
  };
  const StateDict accumulated = parameters({"solver.grad_accum_steps=4"});
  EXPECT_TRUE(
      close(parameters({"solver.grad_accum_steps=2", "--nproc=2"}), accumulated, 1e-4, 1e-6));
  // Of a single update, since in later ones a ReLU may flip by that rounding.
  const StateDict exact = parameters({"solver.grad_accum_steps=4"}, 3);
  for (const char* compression : {"solver.fp16_allreduce=true", "solver.bf16_allreduce=true"}) {
    const StateDict compressed =
        parameters({"solver.grad_accum_steps=2", "--nproc=2", compression}, 3);
    EXPECT_TRUE(close(compressed, exact, 0.01, 1e-6)) << compression;
    EXPECT_FALSE(close(compressed, exact, 1e-5, 1e-7)) << compression;
  }
}

TEST_P(Ranks, ASnapshotEvaluatedAloneHasTheLoggedScore) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train(recipe(4) + Words{"--nproc=2"}), 0));
  const Json scores =
      Json::parse(experiment.call({"eval"}, {"device=" + GetParam(), "tf32=false"}).out);
  const Json logged = Json::parse(read_text(experiment / "eval.json"));
  EXPECT_EQ(scores["top1"], logged["top1"]);
  EXPECT_NEAR(scores["loss"].get<double>(), logged["loss"].get<double>(), 1e-6);
}

INSTANTIATE_ON_EACH_DEVICE(Ranks);

TEST(DistBn, ReduceAveragesTheRanksStatisticsAndBroadcastTakesRankZeros) {
  const auto statistics = [](const std::string& mode) {
    const TinyExperiment experiment;
    EXPECT_TRUE(ended(experiment.train(kAugmented + Words{"--nproc=2", "solver.recovery_steps=3",
                                                          "BN.dist_bn=" + mode}),
                      0));
    return std::pair{experiment.snapshot("recovery-0-3").rank_statistics,
                     experiment.snapshot().rank_statistics};
  };
  const auto [own, broadcast] = statistics("broadcast");
  const StateDict reduced = statistics("reduce").second;
  for (const int model_or_ema : {0, 1}) {
    const at::Tensor rows = own.at(model_or_ema).second;
    EXPECT_FALSE(rows[0].equal(rows[1]));
    EXPECT_TRUE(close(broadcast.at(model_or_ema).second, rows[0].expand_as(rows), 0));
    EXPECT_TRUE(close(reduced.at(model_or_ema).second, rows.mean(0).expand_as(rows), 1e-6));
  }
}

TEST(ShardedEvaluation, CountsEachImageOnce) {
  for (const auto& [images, ranks] : {std::pair{7, 3}, {1, 2}}) {
    const TinyExperiment experiment(8, 0);
    for (int i = 0; i < images; ++i) {
      write_text(experiment / fmt::format("data/val/ring/{}.png", i),
                 read_text(experiment / fmt::format("data/train/ring/{}.png", i)));
    }
    ASSERT_TRUE(ended(experiment.train({fmt::format("--nproc={}", ranks)}), 0));
    const Json logged = Json::parse(read_text(experiment / "eval.json"));
    EXPECT_EQ(logged["samples"], images);
    EXPECT_NEAR(Json::parse(experiment.call({"eval"}).out)["loss"].get<double>(),
                logged["loss"].get<double>(), 1e-9);
  }
}

TEST(Resume, OnAnotherNumberOfRanksGoesOnMidEpoch) {
  const Words recipe = kAugmented + Words{"BN.sync_bn=true", "solver.recovery_steps=2"};
  const TinyExperiment two;
  const TinyExperiment one;
  ASSERT_TRUE(ended(two.train(recipe + Words{"--nproc=2"}), 0));
  write_text(one / "snapshot/recovery-0-2.pth.tar",
             read_text(two / "snapshot/recovery-0-2.pth.tar"));
  ASSERT_TRUE(ended(one.train(recipe + Words{"data_loader.batch_size=16"}), 0,
                    {"in epoch 1, after update 2"}));
  expect_close_runs(one, two, 1e-4);
}

TEST(IndependentTraining, EachRankIsARunOfItsOwnWithItsOwnSeed) {
  const TinyExperiment ranks;
  const TinyExperiment alone;
  ASSERT_TRUE(ended(ranks.train({"--nproc=2", "independent_training=true"}), 0));
  ASSERT_TRUE(ended(alone.train({"seed=4"}), 0));
  EXPECT_TRUE(identical(load_snapshot(ranks / "rank-1/snapshot/last.pth.tar").weights,
                        alone.snapshot().weights));
  EXPECT_FALSE(identical(load_snapshot(ranks / "rank-0/snapshot/last.pth.tar").weights,
                         alone.snapshot().weights));
}

TEST(TwoNodes, TrainTogetherAcrossNetworkNamespacesWithoutSharingFiles) {
  if (run({"unshare", "--map-root-user", "--net", "ip", "link", "add", "type", "veth"}).code != 0) {
    GTEST_SKIP() << "needs unshare, iproute2 and the right to make network namespaces";
  }
  const TinyExperiment first;
  const TinyExperiment second;
  const TinyExperiment local;
  ASSERT_TRUE(ended(local.train({"--nproc=2"}), 0));
  // The second time, the master's name is loopback on its own machine, as Debian has it.
  for (const auto& [epochs, own_name] :
       {std::pair{"solver.epochs=1", ""}, {"solver.epochs=2", "127.0.1.1"}}) {
    ASSERT_TRUE(ended(run({"unshare", "--map-root-user", "--net", "bash",
                           fs::path(kSourceRoot) / "tests/dist/two_nodes.sh", python(), kExecutable,
                           first.folder(), second.folder(), epochs, own_name}),
                      0, {"each of 2 ranks"}));
  }
  EXPECT_TRUE(same_run(first, local));
  EXPECT_THAT(names_in(second.folder()), ElementsAre("config.yaml", "data"));
}

}  // namespace
}  // namespace trainer::test
