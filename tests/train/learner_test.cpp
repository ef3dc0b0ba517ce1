#include "train/learner.h"

#include <ATen/record_function.h>

#include "ops/fast_kernels.h"
#include "resolve/resolve.h"
#include "runtime/loaders.h"
#include "support/experiment.h"

namespace trainer::test {
namespace {

// A learner, and the first batch of the tiny experiment.
struct Rig {
  explicit Rig(const Words& overrides)
      : resolved(resolve(load_config(experiment.folder(), overrides), {Request::Job::kTime})),
        runtime(resolved.specs.compute, resolved.specs.model.input, {}),
        learner(resolved.specs.model, resolved.specs.task, resolved.specs.solver, runtime),
        loader(training_loader(resolved.specs.loader, runtime, resolved.data.train)),
        batch(loader.stream(training_plans(48, {8}, 0, 0, 0)).next().value_or(HostBatch{})) {}

  at::Tensor update() {
    return learner.update([&] { return batch; },
                          {0.05, resolved.specs.solver.schedule.weight_decay});
  }

  TinyExperiment experiment;
  Resolved resolved;
  Runtime runtime;
  Learner learner;
  Loader loader;
  HostBatch batch;
};

at::DeviceType watched = at::kCPU;
int reads = 0;

std::unique_ptr<at::ObserverContext> on_call(const at::RecordFunction& call) {
  if (std::string_view(call.name()) == "aten::_local_scalar_dense" &&
      call.inputs()[0].toTensor().device().type() == watched) {
    ++reads;
  }
  return nullptr;
}

using LearnerTest = OnEachDevice;

TEST_P(LearnerTest, AnUpdateReadsNothingBackFromTheDevice) {
  Rig rig(everything_on() +
          Words{"device=" + GetParam(), "solver.clip_grad=1", "model.model_ema=true"});
  const auto handle =
      at::addThreadLocalCallback(at::RecordFunctionCallback(on_call).needsInputs(true));
  watched = device().type();
  reads = 0;
  const at::Tensor outcome = rig.update();
  EXPECT_EQ(reads, 0);
  EXPECT_GT(outcome[Learner::kLoss].item<float>(), 0);
  EXPECT_EQ(reads, 1) << "the probe does see a read";
  at::removeCallback(handle);
}

std::string trace;
int depth = 0;

// What a graph would keep of a call: all but the values in its tensors.
std::unique_ptr<at::ObserverContext> note_call(const at::RecordFunction& call) {
  if (depth++ > 0) return nullptr;
  trace += fmt::format("\n{}", call.name());
  for (const c10::IValue& input : call.inputs()) {
    if (input.isScalar()) trace += ' ' + c10::str(input);
    if (!input.isTensor() || !input.toTensor().defined()) continue;
    const at::Tensor& tensor = input.toTensor();
    trace += c10::str(tensor.sizes());
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) trace += c10::str(tensor.item());
  }
  return nullptr;
}

// Stands in for a GPU: a replay runs the work again, and notes what the host did.
Recorder tracing_recorder(std::vector<std::string>& traces) {
  return [&traces](const std::function<void()>& work) {
    return [&traces, work] {
      const auto handle = at::addThreadLocalCallback(
          at::RecordFunctionCallback(
              note_call, [](const at::RecordFunction&, at::ObserverContext*) { --depth; })
              .needsInputs(true)
              .scopes({at::RecordScope::FUNCTION}));
      work();
      at::removeCallback(handle);
      traces.push_back(std::exchange(trace, ""));
    };
  };
}

// Six updates, each with its own batch and learning rate.
Snapshot after_varied_updates(Rig& rig) {
  Loader::Stream stream = rig.loader.stream(training_plans(48, {8}, 0, 0, 0));
  for (int i = 1; i <= 6; ++i)
    rig.learner.update([&] { return stream.next().value_or(HostBatch{}); }, {0.001 * i, 0.05});
  return rig.learner.capture({});
}

int convolutions = 0;

TEST(Checkpointing, RunsEachBlockASecondTime) {
  const auto convolutions_of = [](const char* setting) {
    Rig rig({setting, "fast_kernels=false"});
    convolutions = 0;
    const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(
        [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
          if (std::string_view(call.name()) == "aten::convolution") ++convolutions;
          return nullptr;
        }));
    rig.update();
    at::removeCallback(handle);
    set_fast_kernels(true);
    return convolutions;
  };
  // All but the stem's are in blocks.
  EXPECT_EQ(convolutions_of("model.grad_checkpointing=false"), 9);
  EXPECT_EQ(convolutions_of("model.grad_checkpointing=true"), 17);
}

TEST(StepGraph, EveryReplayIsTheSameWorkAndGivesTheEagerResult) {
  for (const std::string optimizer : {"sgd", "adamw", "lookahead_lamb"}) {
    const Words settings = everything_on() + Words{"solver.grad_accum_steps=1",
                                                   "solver.clip_grad=1", "solver.opt=" + optimizer};
    Rig recorded(settings);
    Rig eager(settings);
    std::vector<std::string> traces;
    recorded.learner.record_updates(tracing_recorder(traces));
    EXPECT_TRUE(identical(after_varied_updates(recorded).ema, after_varied_updates(eager).ema));
    ASSERT_EQ(traces.size(), 4);
    EXPECT_THAT(traces[0], HasSubstr("aten::bernoulli_"));
    EXPECT_THAT(traces, testing::Each(traces[0])) << optimizer;
  }
}

TEST(StepGraph, AFailedRecordingOrAnObstacleLeavesTheEagerStep) {
  int attempts = 0;
  const Recorder failing = [&](const std::function<void()>&) -> std::function<void()> {
    ++attempts;
    throw Error("not capturable");
  };
  for (const char* setting : {"model.grad_checkpointing=false", "model.grad_checkpointing=true"}) {
    Rig recorded({setting});
    Rig eager({setting});
    recorded.learner.record_updates(failing);
    EXPECT_TRUE(
        identical(after_varied_updates(recorded).weights, after_varied_updates(eager).weights));
    EXPECT_EQ(attempts, 1);
  }
}

using GpuGraph = OnEachDevice;

TEST_P(GpuGraph, ACaptureThatBreaksOffLeavesTheDeviceFitForAnother) {
  const auto last_of_four = [](bool recorded, bool reads_back) {
    StepGraph graph("steps", recorded ? graph_recorder(device()) : Recorder(),
                    [&](const Batch& batch) {
                      const at::Tensor kept = at::dropout(batch.images, 0.5, /*train=*/true);
                      if (reads_back) kept.sum().item<float>();
                      return kept.mm(kept);
                    });
    at::Tensor result;
    for (int step = 1; step <= 4; ++step) {
      seed_device(device(), step);
      result = graph.run({at::full({16, 16}, 1.0 * step, device()), {}});
    }
    EXPECT_EQ(graph.replays(), recorded && !reads_back);
    return result;
  };
  const at::Tensor expected = last_of_four(false, false);
  EXPECT_TRUE(close(last_of_four(true, true), expected, 0));
  EXPECT_TRUE(close(last_of_four(true, false), expected, 0));
}

INSTANTIATE_ON_A_GPU(GpuGraph);

TEST_P(LearnerTest, FastPathsChangeOnlyRounding) {
  const Words common{"device=" + GetParam(), "tf32=false", "channels_last=true", "model.drop=0.2",
                     "deterministic=true"};
  Rig fast(common);
  const Snapshot found = after_varied_updates(fast);
  EXPECT_TRUE(uses(FastPath::kBatchNorm)) << "its check at start-up failed";
  EXPECT_EQ(fast.learner.replays(), GetParam() == "cuda");
  fast.learner.finish_epoch();
  EXPECT_FALSE(fast.learner.replays());
  Rig plain(common + Words{"fast_kernels=false", "cuda_graph=false"});
  const Snapshot expected = after_varied_updates(plain);
  set_fast_kernels(true);
  EXPECT_TRUE(close(found.weights, expected.weights, 1e-3, 1e-6));
  EXPECT_FALSE(identical(found.weights, expected.weights));
}

TEST_P(LearnerTest, ARehearsalChangesNothing) {
  const Words settings = everything_on() + Words{"device=" + GetParam(), "deterministic=true"};
  Rig rehearsed(settings);
  Rig plain(settings);
  rehearsed.learner.dry_run(rehearsed.batch);
  EXPECT_TRUE(identical(rehearsed.learner.capture({}).weights, plain.learner.capture({}).weights));
  rehearsed.update();
  plain.update();
  EXPECT_TRUE(identical(rehearsed.learner.capture({}).weights, plain.learner.capture({}).weights));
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

TEST_P(LearnerTest, TheEmaFollowsTheWeightsThatEachUpdateEndsWith) {
  for (const std::string optimizer : {"sgd", "lamb", "lookahead_adam"}) {
    Rig rig({"device=" + GetParam(), "model.model_ema=true", "model.model_ema_decay=0.75",
             "solver.opt=" + optimizer});
    StateDict expected = rig.learner.capture({}).ema;
    for (int update = 0; update < 12; ++update) {  // lookahead first pulls back in the twelfth
      rig.update();
      const StateDict weights = rig.learner.capture({}).weights;
      for (size_t i = 0; i < weights.size(); ++i) {
        const at::Tensor& now = weights[i].second;
        expected[i].second = now.is_floating_point() ? expected[i].second.lerp(now, 0.25) : now;
      }
    }
    EXPECT_TRUE(close(rig.learner.capture({}).ema, expected, 1e-6)) << optimizer;
  }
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
