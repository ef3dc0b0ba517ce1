#include <ATen/Parallel.h>
#include <ATen/record_function.h>

#include "ops/simd/target.h"
#include "optim/optimizer.h"
#include "support/experiment.h"

namespace trainer::test {
namespace {

constexpr double kEmaDecay = 0.75;

Words all_rules() { return optimizer_names() + Words{"lookahead_sgd", "lookahead_lamb"}; }

// Parameters of odd sizes, one longer than a task of the CPU kernel. In float64 they take
// LibTorch's operations.
struct Trainee {
  explicit Trainee(const std::string& rule, at::ScalarType dtype = at::kFloat)
      : weights([&] {
          at::manual_seed(1);
          return StateDict{
              {"conv",
               at::randn({7, 3, 3, 3}).to(dtype).contiguous(at::MemoryFormat::ChannelsLast)},
              {"gain", at::randn({}).to(dtype)},
              {"wide", at::randn({3, 33001}).to(dtype)},
              {"factored", at::randn({17, 19}).to(dtype)},
              {"head", at::randn({5, 7}).to(dtype)},
              {"head.bias", at::randn({5}).to(dtype)}};
        }()),
        optimizer(weights, {.name = rule, .eps = 1e-3, .lr_scales = {{"conv", 0.5}}}) {
    for (const auto& [name, weight] : weights) {
      parameters.push_back(weight);
      averages.emplace_back(name, weight.clone());
    }
    optimizer.set_rates({.lr = 0.1, .weight_decay = 0.05});
  }

  void draw_gradients(int step) {
    at::manual_seed(100 + step);
    for (at::Tensor& parameter : parameters)
      parameter.mutable_grad() = scaler.scale(at::randn(parameter.sizes())).to(parameter.dtype());
  }

  void move_averages() {
    for (size_t i = 0; i < averages.size(); ++i)
      averages[i].second.lerp_(parameters[i], 1 - kEmaDecay);
  }

  // Returns the last gradient norm.
  at::Tensor train(const ClipOptions& clip) {
    const bool carried = optimizer.fuse_ema(averages, kEmaDecay);
    at::Tensor norm;
    for (int step = 0; step < 12; ++step) {
      draw_gradients(step);
      norm = optimizer.update(scaler, clip, 2).gradient_norm;
      if (!carried) move_averages();
    }
    return norm;
  }

  at::Tensor train_by_separate_calls(const ClipOptions& clip) {
    at::Tensor norm;
    for (int step = 0; step < 12; ++step) {
      draw_gradients(step);
      scaler.unscale(gradients_of(parameters));
      norm = gradient_norm(gradients_of(parameters));
      clip_gradients(parameters, norm, clip, 2);
      optimizer.update({false, at::kCPU}, {}, 0);
      move_averages();
    }
    return norm;
  }

  StateDict everything() const {
    StateDict all = optimizer.state();
    for (const auto& [name, tensor] : weights) all.emplace_back(name, tensor);
    for (const auto& [name, tensor] : averages) all.emplace_back("ema." + name, tensor);
    for (auto& [name, tensor] : all) tensor = tensor.to(at::kDouble, false, /*copy=*/true);
    return all;
  }

  StateDict weights;
  Optimizer optimizer;
  LossScaler scaler{true, at::kCPU};
  std::vector<at::Tensor> parameters;
  StateDict averages;
};

TEST(Update, MatchesTheSeparateCallsAndLibTorchsOperations) {
  for (const std::string& rule : all_rules()) {
    for (const ClipOptions clip :
         {ClipOptions{}, {100, ClipMode::kNorm}, {0.5, ClipMode::kValue}, {0.1, ClipMode::kAgc}}) {
      SCOPED_TRACE(fmt::format("{}, clipped at {}", rule, clip.threshold));
      Trainee fused(rule);
      Trainee separate(rule);
      Trainee on_tensors(rule, at::kDouble);
      const at::Tensor norm = fused.train(clip);
      EXPECT_TRUE(close(norm, separate.train_by_separate_calls(clip), 1e-6));
      EXPECT_TRUE(close(norm, on_tensors.train(clip).to(at::kFloat), 1e-6));
      EXPECT_TRUE(close(fused.everything(), separate.everything(), 1e-5));
      EXPECT_TRUE(close(fused.everything(), on_tensors.everything(), 1e-4));
    }
  }
}

TEST(Update, IsTheSameOnEveryInstructionSet) {
  for (const std::string& rule : all_rules()) {
    Trainee reference(rule, at::kDouble);
    reference.train({100, ClipMode::kNorm});
    for (const simd::Target& target : simd::runnable_targets()) {
      simd::use_target(target);
      Trainee trainee(rule);
      trainee.train({100, ClipMode::kNorm});
      EXPECT_TRUE(close(trainee.everything(), reference.everything(), 1e-4))
          << rule << " on " << target.name;
    }
  }
  simd::use_target(simd::runnable_targets().front());
}

TEST(Update, OneGradientThatIsNotFiniteLeavesNoTrace) {
  for (const std::string& rule : all_rules()) {
    for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
      Trainee trainee(rule, dtype);
      trainee.train({});
      const StateDict before = trainee.everything();
      for (const float bad : {NAN, INFINITY}) {
        trainee.draw_gradients(0);
        trainee.parameters[2].grad()[2][33000].fill_(bad);
        EXPECT_TRUE(trainee.optimizer.update(trainee.scaler, {1, ClipMode::kValue}, 2)
                        .skipped.item<bool>());
      }
      EXPECT_TRUE(identical(trainee.everything(), before)) << rule;
    }
  }
}

TEST(Update, ItsBitsDoNotDependOnTheThreads) {
  const int threads = at::get_num_threads();
  for (const char* rule : {"sgd", "lamb", "lars", "novograd", "adamp", "adafactor"}) {
    const auto result_with = [&](int count) {
      Trainee trainee(rule);
      at::set_num_threads(count);
      trainee.train({100, ClipMode::kNorm});
      return trainee.everything();
    };
    EXPECT_TRUE(identical(result_with(1), result_with(3))) << rule;
  }
  at::set_num_threads(threads);
}

int scalars_read = 0;
int64_t largest_input = 0;

void watch(const std::function<void()>& work) {
  const auto note = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    const std::string_view name = call.name();
    if (name == "aten::_local_scalar_dense") ++scalars_read;
    for (const c10::IValue& input : call.inputs()) {
      if (input.isTensor() && input.toTensor().defined() && name != "aten::as_strided")
        largest_input = std::max(largest_input, input.toTensor().numel());
    }
    return nullptr;
  };
  scalars_read = 0;
  largest_input = 0;
  const auto handle =
      at::addThreadLocalCallback(at::RecordFunctionCallback(note).needsInputs(true));
  work();
  at::removeCallback(handle);
}

TEST(Update, CopiesNoWeightsOnACpuAndReadsNothingBackElsewhere) {
  for (const std::string& rule : all_rules()) {
    for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
      Trainee trainee(rule, dtype);
      EXPECT_EQ(trainee.optimizer.fuse_ema(trainee.averages, kEmaDecay),
                dtype == at::kFloat && !rule.starts_with("lookahead"));
      trainee.draw_gradients(0);
      const int64_t version = trainee.parameters[0]._version();
      watch([&] { trainee.optimizer.update(trainee.scaler, {100, ClipMode::kNorm}, 2); });
      EXPECT_EQ(scalars_read, 0) << rule;
      EXPECT_EQ(largest_input < 1000, dtype == at::kFloat) << rule;
      EXPECT_GT(trainee.parameters[0]._version(), version);
    }
  }
}

TEST(Update, ASharedWeightMovesOnce) {
  at::Tensor weight = at::ones({3, 2});
  Optimizer optimizer({{"a", weight}, {"b", weight}}, {.name = "momentum"});
  optimizer.set_rates({.lr = 0.25});
  weight.mutable_grad() = at::ones_like(weight);
  optimizer.update({false, at::kCPU}, {}, 0);
  EXPECT_TRUE(weight.equal(at::full_like(weight, 0.75)));
}

}  // namespace
}  // namespace trainer::test
