#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "core/text.h"
#include "device/accelerator.h"
#include "device/device.h"
#include "dist/backends.h"
#include "optim/optimizer.h"
#include "support/comparison.h"

// Whole jobs on a GPU, each beside the same job on the CPU. A new feature gets a job here.

namespace trainer::test {
namespace {

using GpuJobs = OnEachDevice;

const Words kWithEma{"model.model_ema=true", "model.model_ema_decay=0.5"};

TEST_P(GpuJobs, EveryFamilyOfModelsTrainsAsOnTheCpu) {
  for (const std::string name :
       {"seresnet18", "efficientnet_b0", "mobilenetv3_small_050", "convnext_atto",
        "deit3_small_patch16_224", "swin_tiny_patch4_window7_224", "cotnet50", "efficientnet_b0_dq",
        "zennet", "regnety_002", "convnextv2_tiny", "vit_small_patch16_dinov3",
        "vit_base_patch16_siglip_224"}) {
    JobPair pair;
    Words model{"model.name=" + name, "augmentation.img_size=64", "solver.lr=1e-7"};
    // Two blocks take the paths that twelve do.
    if (matches_any(name, {"vit_*", "deit*"}))
      model.emplace_back("model.model_kwargs=[embed_dim=96, depth=2, num_heads=3]");
    if (name == "convnextv2_tiny")
      model.emplace_back("model.model_kwargs=['depths=[1,1,1,1]', 'dims=[8,16,32,64]']");
    // Untrained, the published ZenNets are so deep that rounding decides their gradients.
    if (name == "zennet") {
      model = model + Words{"model.use_se=true",
                            "model.plainnet_struct=SuperConvK3BNRELU(3,16,2,1)SuperResK1K3K1(16,32,"
                            "2,16,1)SuperResIDWE2K5(32,48,2,24,1)"};
    }
    EXPECT_TRUE(pair.train_alike(model, 0.02)) << name;
    EXPECT_THAT(pair.log, HasSubstr(kRunsAsAGraph));
  }
}

TEST_P(GpuJobs, EveryOptimizerTrainsAsOnTheCpu) {
  const Words clips{"norm", "value", "agc"};
  size_t turn = 0;
  for (const std::string& name : optimizer_names() + Words{"lookahead_lamb"}) {
    if (name.starts_with("fused")) continue;  // other names of the same rules
    JobPair pair;
    EXPECT_TRUE(pair.train_alike(
        kWithEma + Words{"solver.opt=" + name, "solver.opt_eps=1e-3", "solver.clip_grad=0.05",
                         "solver.clip_mode=" + clips[turn++ % clips.size()],
                         "augmentation.img_size=16"},
        0.01))
        << name;
  }
}

TEST_P(GpuJobs, MixedPrecisionTrainsNearlyAsOnTheCpu) {
  const std::string small = "model.model_kwargs=[embed_dim=96, depth=2, num_heads=3]";
  for (const Words& model :
       {Words{"model.name=resnet8"}, Words{"model.name=vit_tiny_patch16_224", small},
        Words{"model.name=vit_small_patch14_dinov2", small}}) {
    for (const std::string dtype : {"bfloat16", "float16"}) {
      JobPair pair;
      // In float16 the CPU has no fused BatchNorm, and its second rounding moves values across
      // ReLU's corner.
      const bool rounds_twice = model.size() == 1 && dtype == "float16";
      EXPECT_TRUE(pair.train_alike(
          model + Words{"augmentation.img_size=32", "amp=true", "amp_dtype=" + dtype},
          rounds_twice ? 0.15 : 0.03))
          << model[0] << ' ' << dtype;
    }
  }
}

TEST_P(GpuJobs, AugmentationsAndLossesTrainAsOnTheCpu) {
  for (const Words& recipe :
       {Words{"augmentation.mixup=0.8", "augmentation.cutmix=1", "augmentation.mixup_mode=elem",
              "augmentation.reprob=0.7", "augmentation.remode=const", "loss.bce_loss=true",
              "model.in_chans=1", "channels_last=false"},
        Words{"augmentation.aug_splits=2", "loss.jsd=true", "BN.split_bn=true",
              "augmentation.save_images=true"},
        Words{"solver.use_swa=true", "solver.swa_start=0", "model.grad_checkpointing=true",
              "finetune.freeze=[conv1,bn1]"},
        Words{"fast_kernels=false", "solver.opt=adamw", "solver.opt_eps=1e-3",
              "model.model_ema=true", "model.model_ema_force_cpu=true"}}) {
    EXPECT_TRUE(JobPair().train_alike(recipe, 0.01)) << recipe[0];
  }
}

TEST_P(GpuJobs, EvalPredictExportAndCheckAgreeWithTheCpu) {
  JobPair pair;
  ASSERT_TRUE(pair.train_alike({"model.name=resnet18"}, 0.02));
  const TinyExperiment& run = pair.on_gpu;
  const auto answer = [&](const Words& command, const std::string& device, const Words& more = {}) {
    const Outcome outcome =
        run.call(command, Words{"model.name=resnet18", "tf32=false", "device=" + device} + more);
    EXPECT_TRUE(ended(outcome, 0));

    return outcome.out;
  };
  const auto loss = [&](const char* device) {
    return Json::parse(answer({"eval"}, device))["loss"].get<double>();
  };
  EXPECT_NEAR(loss("cuda"), loss("cpu"), 1e-4);
  const auto logits = [&](const char* device) {
    const Json line =
        Json::parse(answer({"predict", "--logits"}, device, {run / "data/train/ring/0.png"}));
    return at::tensor(line["logits"].get<std::vector<float>>());
  };
  EXPECT_TRUE(close(logits("cuda"), logits("cpu"), 1e-4));
  answer({"export", "--out", run / "model"}, "cuda");
  StateDict exported = load_snapshot(run / "model/model.safetensors").weights;
  StateDict best = run.snapshot("model_best").weights;
  for (StateDict* weights : {&exported, &best})
    std::ranges::sort(*weights, {}, &StateDict::value_type::first);
  EXPECT_TRUE(identical(exported, best));
  EXPECT_THAT(run.call({"check"}, {"device=cuda"}).out, HasSubstr("Ready to train"));
}

TEST_P(GpuJobs, InferenceReplaysAGraphAndKeepsEachFilesOwnResult) {
  const TinyExperiment run;
  ASSERT_TRUE(ended(run.train({"solver.epochs=1"}), 0));
  write_text(run / "data/train/ring/3.png", "unreadable, which shortens its batch");
  const auto call = [&](const Words& command, const std::string& device) {
    Outcome outcome = run.call(command, {"device=" + device, "tf32=false",
                                         "data_loader.vbatch_size=5", run / "data/train"});
    EXPECT_TRUE(ended(outcome, 2, {"1 of the files"}));
    EXPECT_EQ(outcome.err.find(kInfersAsAGraph) != std::string::npos, device == "cuda");
    return outcome;
  };
  const auto logits = [&](const char* device) {
    const std::string lines = call({"predict", "--logits"}, device).out;
    StateDict by_file;
    for (const std::string_view line : split(trim(lines), '\n')) {
      const Json answer = Json::parse(line);
      by_file.emplace_back(answer["path"], at::tensor(answer["logits"].get<std::vector<float>>()));
    }
    EXPECT_EQ(by_file.size(), 47);
    return by_file;
  };
  EXPECT_TRUE(close(logits("cuda"), logits("cpu"), 1e-4));
  const auto features = [&](const char* device) {
    call({"embed", "--out", run / device}, device);
    std::string bytes = read_text(run / device / "embeddings.npy");
    bytes.erase(0, bytes.find('\n', 10) + 1);
    return at::from_blob(bytes.data(), {std::ssize(bytes) / 4}, at::kFloat).clone();
  };
  EXPECT_TRUE(close(features("cuda"), features("cpu"), 1e-4));
}

TEST_P(GpuJobs, NcclWorksWithOneRank) {
  const at::Device gpu = select_device("cuda", 0);
  prepare_device(gpu, {});
  const BackendPtr nccl =
      make_nccl(c10::make_intrusive<c10d::HashStore>(), Launch{}, std::chrono::seconds(60));
  std::vector<at::Tensor> values{at::arange(1000.0, gpu)};
  at::Tensor gathered = at::zeros_like(values[0]);
  nccl->allreduce(values)->wait();
  nccl->broadcast(values)->wait();
  nccl->_allgather_base(gathered, values[0])->wait();
  EXPECT_TRUE(close(gathered, at::arange(1000.0), 0));
  nccl->shutdown();
}

TEST_P(GpuJobs, DistillingTrainsAsOnTheCpu) {
  const TinyExperiment teacher;
  ASSERT_TRUE(ended(teacher.train({"solver.epochs=1", "augmentation.mean=[0.3]"}), 0));
  JobPair pair;
  EXPECT_TRUE(pair.train_alike(
      {"distill.teacher_checkpoint=" + (teacher / "snapshot/last.pth.tar").string()}, 0.01));
  EXPECT_THAT(pair.log, HasSubstr(kRunsAsAGraph));
}

TEST_P(GpuJobs, AScriptWithAPaddedAveragePoolTrainsAsOnTheCpu) {
  const TempDir folder;
  ask_oracle("weights.script_with_padded_pool", {{"file", folder / "net.pt"}, {"classes", 6}});
  JobPair pair;
  EXPECT_TRUE(pair.train_alike(
      {"model.torchscript=" + (folder / "net.pt").string(), "channels_last=true"}, 0.01));
  EXPECT_THAT(pair.log, HasSubstr("not channels-last"));
}

TEST_P(GpuJobs, AGraphChangesNoBitWithAccumulationAndAScheduledWeightDecay) {
  const Words recipe = everything_on() + Words{"device=cuda",
                                               "deterministic=true",
                                               "data_loader.batch_size=4",
                                               "solver.weight_decay=0.1",
                                               "solver.weight_decay_end=0.9",
                                               "augmentation.img_size=16"};
  const TinyExperiment replayed;
  const TinyExperiment eager;
  ASSERT_TRUE(ended(replayed.train(recipe), 0, {kRunsAsAGraph}));
  ASSERT_TRUE(ended(eager.train(recipe + Words{"cuda_graph=false"}), 0));
  EXPECT_TRUE(same_run(replayed, eager));
}

TEST_P(GpuJobs, SelftestComparesAModelsGradientsWithTheCpus) {
  const TinyExperiment experiment;
  for (const std::string name : {"cotnet50", "convnext_atto"}) {
    const Outcome outcome = experiment.call(
        {"selftest"}, {"device=cuda", "model.name=" + name, "augmentation.img_size=64"});
    EXPECT_TRUE(ended(outcome, 0)) << outcome.out;
    EXPECT_THAT(outcome.out, HasSubstr("ok      gradients of " + name));
  }
}

TEST_P(GpuJobs, SelftestChecksMixedPrecisionReplayedAndNot) {
  const Outcome outcome = TinyExperiment().call(
      {"selftest"},
      {"device=cuda", "amp=true", "model.name=vit_small_patch14_dinov2",
       "model.model_kwargs=[embed_dim=96, depth=2, num_heads=3]", "augmentation.img_size=28"});
  EXPECT_TRUE(ended(outcome, 0)) << outcome.out;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("ok      AMP gradients of"),
                                 HasSubstr("ok      replayed AMP gradients of")));
}

INSTANTIATE_ON_A_GPU(GpuJobs);

class TwoGpuJobs : public OnEachDevice {
 protected:
  void SetUp() override {
    if (accelerator::device_count() < 2) GTEST_SKIP() << "NCCL needs two GPUs";
  }
};

TEST_P(TwoGpuJobs, FineTuneANewHeadAsOnTheCpu) {
  const TinyExperiment source;
  ASSERT_TRUE(ended(source.train({"model.num_classes=9", "solver.epochs=1"}), 0));
  JobPair pair;
  EXPECT_TRUE(
      pair.train_alike({"model.initial_checkpoint=" + (source / "snapshot/last.pth.tar").string(),
                        "--nproc=2", "data_loader.batch_size=2"},
                       0.01));
  EXPECT_THAT(pair.log, AllOf(HasSubstr("new, for 6 classes"), HasSubstr(kRunsAsAGraph),
                              Not(HasSubstr("never shut down"))));
}

TEST_P(TwoGpuJobs, AGraphGivesTheBitsOfOverlappedAveraging) {
  for (const char* wire : {"solver.bf16_allreduce=false", "solver.bf16_allreduce=true"}) {
    const Words recipe{"device=cuda",
                       "deterministic=true",
                       "--nproc=2",
                       "data_loader.batch_size=4",
                       "solver.grad_accum_steps=2",
                       "solver.epochs=1",
                       "model.drop=0.2",
                       wire};
    const TinyExperiment replayed;
    const TinyExperiment overlapped;
    ASSERT_TRUE(ended(replayed.train(recipe), 0, {kRunsAsAGraph}));
    ASSERT_TRUE(ended(overlapped.train(recipe + Words{"cuda_graph=false"}), 0));
    EXPECT_TRUE(same_run(replayed, overlapped)) << wire;
  }
}

TEST_P(TwoGpuJobs, SyncBatchNormTrainsAsOnTheCpuWithoutOurKernels) {
  JobPair pair;
  EXPECT_TRUE(pair.train_alike(
      {"--nproc=2", "data_loader.batch_size=2", "BN.sync_bn=true", "fast_kernels=false"}, 0.01));
  EXPECT_THAT(pair.log, HasSubstr("without a CUDA graph, because of BN.sync_bn"));
}

TEST_P(TwoGpuJobs, RanksThatWouldShareAGpuAreRefused) {
  const TinyExperiment experiment;
  EXPECT_TRUE(ended(experiment.train({"--nproc=2", "device=cuda:1"}), 2,
                    {"ranks 0 and 1 have the same GPU"}));
  EXPECT_TRUE(
      ended(run(Words{"CUDA_VISIBLE_DEVICES=1"} + experiment.command({"--nproc=2", "device=cuda"})),
            2, {"ranks 0 and 1 have the same GPU"}));
}

TEST_P(TwoGpuJobs, ARankWithoutAGpuIsNamed) {
  const TinyExperiment experiment;
  const Words ranks{"WORLD_SIZE=2", "LOCAL_WORLD_SIZE=2",
                    fmt::format("MASTER_PORT={}", free_port())};
  Process second(ranks + Words{"RANK=1"} + experiment.command({"device=cpu"}));
  EXPECT_TRUE(ended(run(ranks + Words{"RANK=0"} + experiment.command({"device=cuda"})), 2,
                    {"rank 1 differs from rank 0 in device"}));
  EXPECT_TRUE(ended(second.wait(), 2));
}

INSTANTIATE_ON_A_GPU(TwoGpuJobs);

}  // namespace
}  // namespace trainer::test
