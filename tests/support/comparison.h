#pragma once

#include "support/experiment.h"

namespace trainer::test {

/// The L2 distance of all the tensors together, as a share of the second's norm.
inline double relative_distance(const StateDict& actual, const StateDict& expected) {
  double off = 0;
  double whole = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (expected[i].first == "step") continue;
    const at::Tensor reference = expected[i].second.to(at::kDouble);
    off += (actual.at(i).second - reference).square().sum().item<double>();
    whole += reference.square().sum().item<double>();
  }
  return std::sqrt(off / whole);
}

/// One job, trained on a GPU and on the CPU. By default it has 18 images, in four updates.
struct JobPair {
  /// The optimizer's state holds the gradients, which would hide behind the weights' own size.
  testing::AssertionResult train_alike(const Words& recipe, double tolerance) {
    const Words all = Words{"solver.epochs=1", "data_loader.batch_size=4", "solver.lr=1e-4",
                            "tf32=false", "channels_last=true"} +
                      recipe;
    const Outcome outcome = on_gpu.train(all + Words{"device=cuda"});
    log = outcome.err;
    if (auto result = ended(outcome, 0); !result) return result;
    if (auto result = ended(on_cpu.train(all), 0); !result) return result;
    if (log.find("failed") != std::string::npos) return testing::AssertionFailure() << log;
    for (const auto part : {&Snapshot::optimizer, &Snapshot::weights, &Snapshot::ema}) {
      const StateDict expected = on_cpu.snapshot().*part;
      const double off =
          expected.empty() ? 0 : relative_distance(on_gpu.snapshot().*part, expected);
      if (!(off <= tolerance))
        return testing::AssertionFailure()
               << expected.back().first << " and its kind are off by " << off;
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
  /// Of the run on the GPU.
  std::string log;
};

inline const std::string kRunsAsAGraph = "Updates now run as a CUDA graph";

}  // namespace trainer::test
