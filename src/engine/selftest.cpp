#include "trainer/engine/selftest.h"

#include <spdlog/spdlog.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/attention.h"
#include "ops/layer_norm.h"
#include "ops/max_pool.h"
#include "trainer/core/system.h"
#include "trainer/core/text.h"
#include "trainer/device/device.h"
#include "trainer/engine/step_graph.h"
#include "trainer/ops/aggregation.h"
#include "trainer/ops/batch_norm.h"
#include "trainer/ops/channel_gate.h"
#include "trainer/ops/conv.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

using Operands = std::vector<at::Tensor>;

struct Trial {
  std::string name;
  /// Unset: the CUDA graph.
  std::optional<FastPath> path;
  double tolerance;
  /// What to compare, by the fast path or by its reference.
  std::function<Operands(bool fast)> run;
};

// An operation's result, and its gradients, on the same random operands each time. With 4
// dimensions they are of `dtype`.
Trial kernel_trial(std::string name, FastPath path, at::Device device, at::ScalarType dtype,
                   std::vector<std::vector<int64_t>> shapes,
                   std::function<Operands(const Operands&, bool fast)> operation) {
  const auto run = [=, shapes = std::move(shapes), operation = std::move(operation)](bool fast) {
    seed_device(at::kCPU, 1);
    Operands operands;
    for (const std::vector<int64_t>& shape : shapes) {
      at::Tensor drawn = at::randn(shape).to(device);
      if (shape.size() == 4) drawn = drawn.to(dtype).contiguous(at::MemoryFormat::ChannelsLast);
      operands.push_back(drawn.requires_grad_());
    }
    set_fast_path(path, fast);
    Operands results = operation(operands, fast);
    set_fast_path(path, true);
    const at::Tensor upstream = at::randn(results[0].sizes()).to(results[0].options());
    std::ranges::copy(torch::autograd::grad({results[0]}, operands, {upstream}),
                      std::back_inserter(results));
    return results;
  };
  return {std::move(name), path, dtype == at::kFloat ? 1e-4 : 5e-2, run};
}

void add_batch_norm_trials(std::vector<Trial>& trials, at::Device device, at::ScalarType dtype) {
  const std::vector<int64_t> maps{4, 40, 9, 7};
  for (const bool adds : {true, false}) {
    std::vector<std::vector<int64_t>> shapes{maps, {40}, {40}};
    if (adds) shapes.push_back(maps);
    const auto operation = [=](const Operands& x, bool fast) {
      const NormState state{x[1], x[2], at::zeros(40, device), at::ones(40, device)};
      // The reference has float32, or its rounding would put some values across ReLU's corner.
      const auto widened = [&](const at::Tensor& tensor) {
        return fast ? tensor : tensor.to(at::kFloat);
      };
      return Operands{
          batch_norm_act(widened(x[0]), state, adds ? Activation::kRelu : Activation::kSilu,
                         adds ? widened(x[3]) : at::Tensor()),
          state.running_mean, state.running_variance};
    };
    trials.push_back(kernel_trial(
        fmt::format("BatchNorm + {}, {}", adds ? "residual + ReLU" : "SiLU", c10::toString(dtype)),
        FastPath::kBatchNorm, device, dtype, shapes, operation));
  }
}

void add_host_trials(std::vector<Trial>& trials, at::ScalarType dtype) {
  const auto add = [&](const std::string& name, FastPath path,
                       std::vector<std::vector<int64_t>> shapes,
                       std::function<at::Tensor(const Operands&, bool fast)> operation) {
    trials.push_back(
        kernel_trial(dtype == at::kFloat ? name : fmt::format("{}, {}", name, c10::toString(dtype)),
                     path, at::kCPU, dtype, std::move(shapes),
                     [operation = std::move(operation)](Operands x, bool fast) {
                       // Only the first operand of the fast path is ever narrower than float32.
                       for (size_t i = fast ? 1 : 0; i < x.size(); ++i) x[i] = x[i].to(at::kFloat);
                       return Operands{operation(x, fast)};
                     }));
  };
  const auto add_conv = [&](const char* name, ConvMethod method, int64_t kernel,
                            ConvGeometry geometry) {
    add(fmt::format("convolution, {}", name), FastPath::kConvolution,
        {{3, 40, 9, 7}, {40, 40 / geometry.groups, kernel, kernel}, {40}},
        [=](const Operands& x, bool fast) {
          return conv2d(x[0], x[1], x[2], geometry, fast ? method : ConvMethod::kLibTorch);
        });
  };
  add_conv("small maps", ConvMethod::kSmallMap, 3, {5, 1});
  add_conv("depthwise", ConvMethod::kDepthwise, 5, {2, 2, 40});
  add_conv("pointwise", ConvMethod::kPointwise, 1, {});
  add_conv("unfolded", ConvMethod::kUnfolded, 3, {2, 1});
  add_conv("Winograd", ConvMethod::kWinograd, 3, {1, 1});
  add("max pooling", FastPath::kMaxPool, {{3, 40, 9, 7}},
      [](const Operands& x, bool) { return max_pool_3x3_stride_2(x[0]); });
  add("LayerNorm", FastPath::kLayerNorm, {{3, 9, 7, 40}, {40}, {40}},
      [](const Operands& x, bool) { return fast_layer_norm(x[0], x[1], x[2], 1e-5); });
  add("attention", FastPath::kAttention, {{2, 21, 3, 40}}, [](const Operands& x, bool) {
    return self_attention(x[0].unflatten(3, {2, 20}), {}, /*dropout=*/0);
  });
  add_batch_norm_trials(trials, at::kCPU, dtype);
}

// Replays must see new inputs, and draw the random numbers of the seed that is current.
Operands run_random_steps(at::Device device, bool recorded) {
  StepGraph graph(recorded ? graph_recorder(device) : Recorder(), [](const Batch& batch) {
    const at::Tensor input = batch.images.detach().requires_grad_();
    return torch::autograd::grad({at::dropout(input, 0.5, /*train=*/true).square().sum()},
                                 {input})[0];
  });
  Operands results;
  for (int step = 1; step <= 5; ++step) {
    seed_device(device, step);
    results.push_back(graph.run({at::full({256}, static_cast<double>(step), device), {}}));
  }
  return results;
}

std::vector<Trial> trials_for(at::Device device) {
  std::vector<Trial> trials;
  trials.push_back(kernel_trial("local aggregation", FastPath::kAggregation, device, at::kFloat,
                                {{2, 32, 5, 6}, {2, 72, 5, 6}}, [](const Operands& x, bool) {
                                  return Operands{local_aggregation(x[0], x[1], 2)};
                                }));
  trials.push_back(kernel_trial(
      "squeeze-excite", FastPath::kChannelGate, device, at::kFloat, {{3, 24, 5, 6}},
      [](const Operands& x, bool) { return Operands{gate_channels(x[0], spatial_mean(x[0]))}; }));
  if (device.is_cpu()) {
    if (!has_simd_kernels()) return trials;
    for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) add_host_trials(trials, dtype);
    return trials;
  }
  for (const at::ScalarType dtype : {at::kFloat, at::kHalf, at::kBFloat16})
    add_batch_norm_trials(trials, device, dtype);
  trials.push_back({"CUDA graph", std::nullopt, 0, std::bind_front(run_random_steps, device)});
  return trials;
}

PathCheck judge(const Trial& trial) {
  PathCheck check{trial.name, 0, trial.tolerance};
  try {
    const Operands expected = trial.run(false);
    const Operands found = trial.run(true);
    for (size_t i = 0; i < found.size(); ++i) {
      const at::Tensor reference = expected[i].to(at::kFloat);
      const auto error =
          ((found[i] - reference).abs().max() / reference.abs().max()).item<double>();
      check.error = std::isnan(error) ? INFINITY : std::max(check.error, error);
    }
  } catch (const std::exception& error) {
    check.failure = first_line(error.what());
  }
  return check;
}

}  // namespace

std::vector<PathCheck> check_fast_paths(const std::string& device_name) {
  const at::Device device = select_device(device_name, 0);
  prepare_device(device, {.threads = usable_cores(), .tf32 = false});
  spdlog::info("Device: {}", describe_device(device));
  std::vector<PathCheck> checks;
  std::ranges::transform(trials_for(device), std::back_inserter(checks), judge);
  return checks;
}

void drop_faulty_paths(Config& config, at::Device device) {
  for (const Trial& trial : trials_for(device)) {
    if (trial.path ? !uses(*trial.path) : !config.cuda_graph) continue;
    const PathCheck check = judge(trial);
    if (check.passed()) continue;
    spdlog::warn(
        "the fast path '{}' failed its check on this device ({}), so the plain one is used. Please "
        "report this",
        check.name,
        check.failure.empty() ? fmt::format("off by {:.2g}", check.error) : check.failure);
    if (trial.path) {
      set_fast_path(*trial.path, false);
    } else {
      config.cuda_graph = false;
    }
  }
}

}  // namespace trainer
