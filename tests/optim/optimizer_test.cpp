#include "optim/optimizer.h"

#include "checkpoint/snapshot.h"
#include "optim/gradients.h"
#include "optim/loss_scaler.h"
#include "support/support.h"

namespace trainer::test {
namespace {

constexpr Rates kRates{.lr = 0.1, .weight_decay = 0.05};

StateDict through_snapshot(const StateDict& state) {
  Snapshot snapshot;
  snapshot.state.config = {{"model.name", "resnet8"}};
  snapshot.optimizer = state;
  std::string bytes;
  write_snapshot(snapshot, [&](std::string_view part) { bytes += part; });
  return parse_snapshot(bytes, "memory").optimizer;
}

using OptimizerTest = OnEachDevice;

TEST_P(OptimizerTest, TwentyStepsMatchTimmAndSurviveSnapshots) {
  Json cases =
      Json::array({{{"opt", "momentum"}, {"momentum", 0}, {"clip", ""}},
                   {{"opt", "rmsproptf"}, {"momentum", 0}, {"clip", ""}},
                   {{"opt", "adamw"}, {"momentum", 0}, {"clip", ""}, {"betas", {0.5, 0.9}}},
                   {{"opt", "adafactor"}, {"momentum", 0}, {"clip", ""}, {"betas", {0.5, 0.9}}}});
  for (const std::string& name : optimizer_names())
    cases.push_back({{"opt", name}, {"momentum", 0.8}, {"clip", ""}});
  for (const char* name : {"sgd", "adamw", "lookahead_sgd", "lookahead_lamb"}) {
    for (const char* clip : {"norm", "value", "agc"})
      cases.push_back({{"opt", name}, {"momentum", 0.8}, {"clip", clip}});
  }
  const std::vector<Answer> answers =
      ask_oracle("solvers.trajectories", {{"cases", cases}}).items();
  const std::map<std::string, ClipOptions> clips{{"", {}},
                                                 {"norm", {0.1, ClipMode::kNorm}},
                                                 {"value", {0.1, ClipMode::kValue}},
                                                 {"agc", {0.1, ClipMode::kAgc}}};
  for (size_t i = 0; i < cases.size(); ++i) {
    StateDict named = answers[i]["before"].tensors();
    std::vector<at::Tensor> parameters;
    for (auto& [name, tensor] : named) {
      // Channels-last weights with contiguous gradients are what the fused kernels get wrong.
      tensor = tensor.dim() == 4 ? tensor.to(device()).contiguous(at::MemoryFormat::ChannelsLast)
                                 : tensor.to(device());
      parameters.push_back(tensor);
    }
    const OptimizerOptions options{.name = cases[i]["opt"],
                                   .momentum = cases[i]["momentum"],
                                   .betas = cases[i].value("betas", std::vector<double>())};
    const ClipOptions& clip = clips.at(cases[i]["clip"]);
    const LossScaler scaler(true, device());
    Optimizer optimizer(named, options);
    // Its twin is built anew from saved bytes before each step, and must not differ in a bit.
    StateDict twin = named;
    for (auto& [name, tensor] : twin) tensor = tensor.clone();
    StateDict saved = copy_to_host(optimizer.state());
    for (const Answer& gradients : answers[i]["gradients"].items()) {
      // A skipped step in between must leave no trace.
      for (at::Tensor& parameter : parameters)
        parameter.mutable_grad() = at::full_like(parameter, NAN);
      optimizer.set_rates(kRates);
      EXPECT_EQ(optimizer.update(scaler, clip, 2).skipped.item<float>(), 1);
      // Scaled as in float16, by a power of two.
      for (size_t p = 0; p < named.size(); ++p) {
        parameters[p].mutable_grad() =
            scaler.scale(gradients[named[p].first].tensor().to(device()));
        twin[p].second.mutable_grad() = parameters[p].grad().clone();
      }
      optimizer.update(scaler, clip, 2);

      Optimizer resumed(twin, options);
      copy_state(through_snapshot(saved), resumed.state(), "the snapshot");
      resumed.set_rates(kRates);
      resumed.update(scaler, clip, 2);
      saved = copy_to_host(resumed.state());
    }
    EXPECT_TRUE(identical(twin, named)) << cases[i];
    optimizer.finish_epoch();
    EXPECT_TRUE(close(named, answers[i]["after"].tensors(), 1e-5)) << cases[i];
  }
}

TEST_P(OptimizerTest, TheLossScaleHalvesOnOverflowAndDoublesAfter2000CleanUpdates) {
  LossScaler scaler(true, device());
  const at::Tensor one = at::ones({}, device());
  scaler.update(one);
  const at::Tensor gradient = scaler.scale(one);
  EXPECT_EQ(gradient.item<float>(), 32768);
  scaler.unscale({gradient});
  EXPECT_EQ(gradient.item<float>(), 1);
  for (int i = 0; i < 1999; ++i) scaler.update(one * 0);
  EXPECT_EQ(scaler.scale(one).item<float>(), 32768);
  scaler.update(one * 0);
  EXPECT_EQ(scaler.scale(one).item<float>(), 65536);
}

INSTANTIATE_ON_EACH_DEVICE(OptimizerTest);

}  // namespace
}  // namespace trainer::test
