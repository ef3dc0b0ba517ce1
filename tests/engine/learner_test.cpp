#include "trainer/engine/learner.h"

#include <ATen/record_function.h>

#include "support/experiment.h"
#include "trainer/engine/data_setup.h"
#include "trainer/engine/options.h"

namespace trainer::test {
namespace {

// A learner, and the first batch of the tiny experiment.
struct Rig {
  explicit Rig(const Words& overrides)
      : config([&] {
          Config loaded =
              load_config(experiment.folder(), Words{"model.num_classes=6"} + overrides);
          complete_config(loaded);
          return loaded;
        }()),
        runtime(config, {}),
        learner(config, runtime) {
    Loader loader =
        training_loader(config, runtime, index_samples(config, experiment / "data/train").samples);
    batch = loader.stream(training_plans(48, {8}, 0, 0, 0)).next().value_or(HostBatch{});
  }

  at::Tensor update() {
    return learner.update([&] { return batch; }, {0.05, config.solver.weight_decay});
  }

  TinyExperiment experiment;
  Config config;
  Runtime runtime;
  Learner learner;
  HostBatch batch;
};

at::DeviceType watched = at::kCPU;
int reads = 0;
bool in_cpu_adam = false;  // that kernel reads the step count; the CUDA one does not

bool is_adam(const at::RecordFunction& call) {
  return std::string_view(call.name()).starts_with("aten::_fused_adam");
}

std::unique_ptr<at::ObserverContext> on_call(const at::RecordFunction& call) {
  if (is_adam(call)) in_cpu_adam = watched == at::kCPU;
  if (std::string_view(call.name()) == "aten::_local_scalar_dense" && !in_cpu_adam &&
      call.inputs()[0].toTensor().device().type() == watched) {
    ++reads;
  }
  return nullptr;
}

void on_return(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  if (is_adam(call)) in_cpu_adam = false;
}

using LearnerTest = OnEachDevice;

TEST_P(LearnerTest, AnUpdateReadsNothingBackFromTheDevice) {
  // On a CPU the EMA reads its own scalar, to get at a vectorised kernel.
  Rig rig(everything_on() + Words{"device=" + GetParam(), "solver.clip_grad=1",
                                  fmt::format("model.model_ema={}", device().is_cuda())});
  const auto handle =
      at::addThreadLocalCallback(at::RecordFunctionCallback(on_call, on_return).needsInputs(true));
  watched = device().type();
  reads = 0;
  const at::Tensor outcome = rig.update();
  EXPECT_EQ(reads, 0);
  EXPECT_GT(outcome[Learner::kLoss].item<float>(), 0);
  EXPECT_EQ(reads, 1) << "the probe does see a read";
  at::removeCallback(handle);
}

TEST_P(LearnerTest, ANonFiniteUpdateChangesNothing) {
  Rig rig({"device=" + GetParam(), "model.model_ema=true", "model.model_ema_decay=0.5",
           "solver.opt=adam", "augmentation.mixup=1"});
  rig.update();
  const Snapshot before = rig.learner.capture({});
  rig.batch.own_shares.fill_(NAN);
  EXPECT_EQ(rig.update()[Learner::kSkipped].item<float>(), 1);
  const Snapshot after = rig.learner.capture({});
  EXPECT_TRUE(identical(after.weights, before.weights));
  EXPECT_TRUE(identical(after.ema, before.ema));
  EXPECT_TRUE(identical(after.optimizer, before.optimizer));
}

TEST_P(LearnerTest, MixedPrecisionIsNearFloat32AndFloat16BacksOffFromOverflow) {
  const Words common{"device=" + GetParam(), "tf32=false"};
  const at::Tensor exact = Rig(common).update();
  for (const std::string dtype : {"bfloat16", "float16"}) {
    Rig rig(common + Words{"amp=true", "amp_dtype=" + dtype});
    Snapshot start = rig.learner.capture({});
    ASSERT_EQ(start.scaler.empty(), dtype == "bfloat16");
    if (dtype == "float16") start.scaler[0].second.fill_(1 << 22);
    rig.learner.restore(start, "");
    int skipped = 0;
    at::Tensor outcome;
    while ((outcome = rig.update())[Learner::kSkipped].item<float>() == 1) ASSERT_LT(++skipped, 20);
    EXPECT_EQ(skipped > 0, dtype == "float16");
    for (const auto column : {Learner::kLoss, Learner::kGradNorm}) {
      EXPECT_TRUE(close(outcome[column], exact[column], 0.05)) << dtype;
      EXPECT_FALSE(outcome[column].equal(exact[column])) << dtype;
    }
  }
}

TEST_P(LearnerTest, AccumulationAveragesItsBatches) {
  Rig once({"device=" + GetParam(), "tf32=false"});
  Rig thrice({"device=" + GetParam(), "tf32=false", "solver.grad_accum_steps=3"});
  EXPECT_TRUE(close(thrice.update(), once.update(), 1e-5));
  EXPECT_TRUE(
      close(thrice.learner.model().trainable(), once.learner.model().trainable(), 1e-4, 1e-7));
}

TEST_P(LearnerTest, ChannelsLastChangesOnlyRounding) {
  Rig strided({"device=" + GetParam(), "tf32=false", "channels_last=true"});
  Rig plain({"device=" + GetParam(), "tf32=false", "channels_last=false"});
  EXPECT_TRUE(close(strided.update(), plain.update(), 1e-4));
  EXPECT_TRUE(
      close(strided.learner.capture({}).weights, plain.learner.capture({}).weights, 1e-3, 1e-5));
  EXPECT_NE(strided.learner.model().parameters()[0].strides(),
            plain.learner.model().parameters()[0].strides());
}

INSTANTIATE_ON_EACH_DEVICE(LearnerTest);

}  // namespace
}  // namespace trainer::test
