#pragma once

#include "support/experiment.h"

namespace trainer::test {

/// Whether each tensor is within this share of the expected one's root mean square. Some are 0 but
/// for rounding, such as the gradient of a bias before a BatchNorm, so a hundredth of the median
/// tensor's is added to that.
inline testing::AssertionResult each_tensor_near(const StateDict& actual, const StateDict& expected,
                                                 double tolerance) {
  const auto size_of = [](const at::Tensor& tensor) {
    return tensor.to(at::kDouble).square().mean().sqrt().item<double>();
  };
  std::vector<double> sizes;
  for (const auto& entry : expected) sizes.push_back(size_of(entry.second));
  if (sizes.empty()) return testing::AssertionResult(actual.empty());
  const double floor = at::tensor(sizes).median().item<double>() / 100;
  std::pair<double, std::string> worst;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double off = size_of(actual.at(i).second - expected[i].second);
    if (off != 0)
      worst = std::max(worst,
                       {std::isnan(off) ? INFINITY : off / (sizes[i] + floor), expected[i].first});
  }
  return testing::AssertionResult(worst.first <= tolerance)
         << worst.second << " is off by " << worst.first;
}

/// One job, trained on a GPU and on the CPU. By default it has 18 images, in four updates.
struct JobPair {
  /// The optimizer's state holds the gradients, which would hide behind the weights' own size.
  testing::AssertionResult train_alike(const Words& recipe, double tolerance) {
    const Words all = Words{"solver.epochs=1", "data_loader.batch_size=4", "solver.lr=1e-4",
                            "tf32=false", "channels_last=true"} +
                      recipe;
    const Outcome outcome = run(faults + on_gpu.command(all + Words{"device=cuda"}));
    log = outcome.err;
    if (auto result = ended(outcome, 0); !result) return result;
    if (auto result = ended(on_cpu.train(all), 0); !result) return result;
    if (log.find("failed") != std::string::npos) return testing::AssertionFailure() << log;
    const Snapshot found = on_gpu.snapshot();
    const Snapshot expected = on_cpu.snapshot();
    for (const auto part : {&Snapshot::optimizer, &Snapshot::weights, &Snapshot::ema}) {
      if (auto result = each_tensor_near(found.*part, expected.*part, tolerance); !result)
        return result;
    }
    for (const char* column : {"train_loss", "eval_loss"}) {
      const auto value = [&](const TinyExperiment& run) {
        return at::tensor(run.summary().back().at(column));
      };
      if (auto result = close(value(on_gpu), value(on_cpu), tolerance); !result)
        return result << " in " << column;
    }
    return testing::AssertionSuccess();
  }

  TinyExperiment on_gpu{3, 1};
  TinyExperiment on_cpu{3, 1};
  /// The simulator's variables, for the run on the GPU.
  Words faults;
  /// Of the run on the GPU.
  std::string log;
};

inline const std::string kRunsAsAGraph = "Updates now run as a CUDA graph";
inline const std::string kInfersAsAGraph = "Inference now runs as a CUDA graph";

}  // namespace trainer::test
