#include "runtime/trials.h"

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include "core/error.h"
#include "core/text.h"
#include "device/accelerator.h"
#include "device/device.h"
#include "device/memory.h"
#include "device/transfer.h"
#include "ops/aggregation.h"
#include "ops/attention.h"
#include "ops/batch_norm.h"
#include "ops/layer_norm.h"
#include "ops/linear_gelu.h"
#include "ops/max_pool.h"
#include "ops/squeeze_excite.h"
#include "optim/optimizer.h"
#include "runtime/step_graph.h"
#include "trainer/ops/conv.h"

namespace trainer {
namespace {

using Results = Trial::Results;
using Side = Trial::Side;

struct Operand {
  std::vector<int64_t> sizes;
  /// Whether the operand has the trial's dtype rather than float32.
  bool narrow = false;
};

// The sides of a map, [batch, channels, height, width], or of tokens, [batch, count, channels].
struct Extent {
  Extent(std::optional<int64_t> values, int64_t small_channels, int64_t large_channels)
      : channels(values ? large_channels : small_channels),
        height(values ? 14 : 9),
        width(values ? 14 : 7),
        batch(values ? *values / (channels * height * width) + 1 : 3) {}

  Operand map(int64_t planes = 0) const {
    return {{batch, planes > 0 ? planes : channels, height, width}, true};
  }
  Operand tokens(bool narrow) const { return {{batch, height * width, channels}, narrow}; }
  Operand vector() const { return {{channels}}; }

  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t batch;
};

class TrialList {
 public:
  TrialList(at::Device device, at::ScalarType dtype, std::optional<std::string> optimizer)
      : device_(device), dtype_(dtype), optimizer_(std::move(optimizer)) {}

  std::vector<Trial> for_device() && {
    add_shared();
    if (!device_.is_cpu()) {
      add_batch_norms();
      add_transformer_parts();
      add_upload();
      if (optimizer_) add_update(*optimizer_);
    } else if (has_simd_kernels()) {
      add_host_kernels();
      add_batch_norms();
    }
    return std::move(trials_);
  }

 private:
  using Shapes = std::function<std::vector<Operand>(std::optional<int64_t> values)>;
  using Operation = std::function<Results(const Results&, bool fast)>;

  void add(const std::string& name, FastPath path, decltype(Trial::prepare) prepare) {
    trials_.push_back({fmt::format("{}, {}", name, c10::toString(dtype_)), path,
                       dtype_ == at::kFloat ? 1e-4 : 5e-2, std::move(prepare)});
  }

  // An operation's results, and the gradients of its operands.
  void add_kernel(const std::string& name, FastPath path, const Shapes& shapes,
                  const Operation& operation) {
    add(name, path,
        [=, device = device_, dtype = dtype_, backward = optimizer_.has_value()](
            Side side, std::optional<int64_t> values) {
          seed_device(device, 1);
          const bool narrows = side != Side::kExact && dtype != at::kFloat;
          const auto draw = [=](const Operand& operand) {
            at::Tensor drawn = at::randn(operand.sizes, device);
            if (operand.narrow) drawn = drawn.to(dtype).to(narrows ? dtype : at::kFloat);
            return drawn.dim() == 4 ? drawn.contiguous(at::MemoryFormat::ChannelsLast) : drawn;
          };
          Results operands;
          for (const Operand& operand : shapes(values))
            operands.push_back(draw(operand).requires_grad_(backward));
          return [=, upstream = Results()]() mutable {
            Results results = [&] {
              const Autocast autocast(
                  device, narrows && !device.is_cpu() ? std::optional(dtype) : std::nullopt);
              return operation(operands, side == Side::kFast);
            }();
            if (!backward) return results;
            Results outputs = results;
            std::erase_if(outputs,
                          [](const at::Tensor& output) { return !output.requires_grad(); });
            for (size_t i = upstream.size(); i < outputs.size(); ++i)
              upstream.push_back(
                  at::empty_like(outputs[i]).copy_(draw({outputs[i].sizes().vec(), true})));
            std::ranges::copy(torch::autograd::grad(outputs, operands, upstream),
                              std::back_inserter(results));
            return results;
          };
        });
  }

  void add_shared() {
    add_kernel(
        "local aggregation", FastPath::kAggregation,
        [](auto values) {
          const Extent e(values, 32, 128);
          return std::vector{e.map(), e.map(e.channels / 8 * 9)};
        },
        [](const Results& x, bool) { return Results{local_aggregation(x[0], x[1], 2)}; });
    add_kernel(
        "squeeze-excite", FastPath::kChannelGate,
        [](auto values) { return std::vector{Extent(values, 24, 256).map()}; },
        [](const Results& x, bool) { return Results{squeeze_excite(x[0], std::identity())}; });
    add_kernel(
        "max pooling", FastPath::kMaxPool,
        [](auto values) { return std::vector{Extent(values, 40, 64).map()}; },
        [](const Results& x, bool) { return Results{max_pool_3x3_stride_2(x[0])}; });
  }

  void add_batch_norms() {
    for (const bool adds : {true, false}) {
      add_kernel(
          fmt::format("BatchNorm + {}", adds ? "residual + ReLU" : "SiLU"), FastPath::kBatchNorm,
          [=](auto values) {
            const Extent e(values, 40, 256);
            std::vector operands{e.map(), e.vector(), e.vector()};
            if (adds) operands.push_back(e.map());
            return operands;
          },
          [=](const Results& x, bool) {
            const NormState state{x[1], x[2], at::zeros_like(x[1]), at::ones_like(x[1])};
            return Results{batch_norm_act(x[0], state, adds ? Activation::kRelu : Activation::kSilu,
                                          adds ? x[3] : at::Tensor()),
                           state.running_mean, state.running_variance};
          });
    }
  }

  void add_transformer_parts() {
    for (const bool scales : {false, true}) {
      add_kernel(
          scales ? "LayerScale + residual + LayerNorm" : "residual + LayerNorm",
          FastPath::kLayerNorm,
          [=](auto values) {
            const Extent e(values, 264, 768);
            std::vector operands{e.tokens(false), e.tokens(true), e.vector(), e.vector()};
            if (scales) operands.push_back(e.vector());
            return operands;
          },
          [=](const Results& x, bool) {
            const auto [normalized, sum] = begin_normed_branch(
                {x[0], x[1], {}, scales ? x[4] : at::Tensor()}, x[2], x[3], 1e-6);
            return Results{normalized.to(x[1].scalar_type()), sum};  // as the next layer would
          });
    }
    add_kernel(
        "GELU with the bias gradient", FastPath::kGelu,
        [](auto values) {
          const Extent e(values, 40, 1536);
          return std::vector<Operand>{
              {{e.batch, e.height * e.width, 16}, true}, {{e.channels, 16}}, e.vector()};
        },
        [](const Results& x, bool) { return Results{linear_gelu(x[0], x[1], x[2])}; });
  }

  void add_upload() {
    add("upload", FastPath::kUpload, [device = device_, dtype = dtype_](Side side, auto values) {
      const Extent e(values ? std::optional(*values / 4) : values, 3, 3);  // the host draws these
      const int width = static_cast<int>(e.width);
      seed_device(at::kCPU, 1);
      HostBatch batch;
      batch.pixels = staging_tensor({e.batch, e.height, width, 3}, at::kByte, device).random_();
      batch.pending_mixes = at::tensor({0.0F, 0.25F, 1.0F, 2.0F, 3.0F, 5.0F}).repeat({e.batch, 1});
      batch.erasures.push_back({0, 0, {2, 1, 4, 3}, EraseMode::kConst, 0});
      return [=, upload = Uploader(device, at::MemoryFormat::ChannelsLast, {}, width)] {
        return Results{upload(batch, side == Side::kExact ? at::kFloat : dtype).images};
      };
    });
  }

  void add_update(const std::string& name) {
    const auto prepare = [name, device = device_](Side, std::optional<int64_t> values) {
      seed_device(device, 1);
      StateDict weights;
      for (int i = 0; i < (values ? 32 : 2); ++i) {
        const int64_t length = values ? *values / 32 / 16 + 1 : 701;
        weights.emplace_back(fmt::format("{}.weight", i), at::randn({16, length}, device));
        weights.emplace_back(fmt::format("{}.bias", i), at::randn({16}, device));
      }
      const auto optimizer = std::make_shared<Optimizer>(weights, OptimizerOptions{.name = name});
      optimizer->set_rates({.lr = 0.5, .weight_decay = 0.1});
      for (auto& [key, weight] : weights) weight.mutable_grad() = at::randn_like(weight);
      return [=, scaler = LossScaler(false, device)] {
        return Results{optimizer->update(scaler, {.threshold = 50}, 0).gradient_norm,
                       weights[0].second, weights.back().second};
      };
    };
    trials_.push_back({fmt::format("the update, {}", name), FastPath::kUpdate, 1e-4, prepare});
  }

  void add_host_kernels() {
    const auto add_small = [&](const std::string& name, FastPath path,
                               const std::vector<Operand>& operands,
                               const std::function<at::Tensor(const Results&, bool fast)>& run) {
      add_kernel(
          name, path, [=](auto) { return operands; },
          [=](const Results& x, bool fast) { return Results{run(x, fast)}; });
    };
    const Operand map{{3, 40, 9, 7}, true};
    const auto add_conv = [&](const char* name, ConvMethod method, int64_t kernel,
                              ConvGeometry geometry) {
      add_small(fmt::format("convolution, {}", name), FastPath::kConvolution,
                {map, {{40, 40 / geometry.groups, kernel, kernel}}, {{40}}},
                [=](const Results& x, bool fast) {
                  return conv2d(x[0], x[1], x[2], geometry, fast ? method : ConvMethod::kLibTorch);
                });
    };
    add_conv("small maps", ConvMethod::kSmallMap, 3, {5, 1});
    add_conv("depthwise", ConvMethod::kDepthwise, 5, {2, 2, 40});
    add_conv("pointwise", ConvMethod::kPointwise, 1, {});
    add_conv("unfolded", ConvMethod::kUnfolded, 3, {2, 1});
    add_conv("Winograd", ConvMethod::kWinograd, 3, {1, 1});
    add_small("LayerNorm", FastPath::kLayerNorm, {{{3, 9, 7, 40}, true}, {{40}}, {{40}}},
              [](const Results& x, bool) { return fast_layer_norm(x[0], x[1], x[2], 1e-5); });
    add_small("attention", FastPath::kAttention, {{{2, 21, 3, 40}, true}},
              [](const Results& x, bool) {
                return self_attention(x[0].unflatten(3, {2, 20}), {}, /*dropout=*/0);
              });
  }

  at::Device device_;
  at::ScalarType dtype_;
  std::optional<std::string> optimizer_;
  std::vector<Trial> trials_;
};

// Replays must see new inputs, and draw the random numbers of the seed that is current.
Results run_random_steps(at::Device device, bool recorded) {
  StepGraph graph("checks", recorded ? graph_recorder(device) : Recorder(), [](const Batch& batch) {
    const at::Tensor input = batch.images.detach().requires_grad_();
    return torch::autograd::grad({at::dropout(input, 0.5, /*train=*/true).square().sum()},
                                 {input})[0];
  });
  Results results;
  for (int step = 1; step <= 5; ++step) {
    seed_device(device, step);
    results.push_back(graph.run({at::full({256}, static_cast<double>(step), device), {}}));
  }
  if (recorded && !graph.replays()) throw Error("no graph was recorded");
  return results;
}

// Calls `use` with the trial's work, while its path is switched as that side needs.
template <class Use>
auto on_side(const Trial& trial, Side side, std::optional<int64_t> values, const Use& use) {
  const bool was_on = trial.path && uses(*trial.path);
  const auto restore = c10::make_scope_exit([&] {
    if (trial.path) set_fast_path(*trial.path, was_on);
  });
  if (trial.path) set_fast_path(*trial.path, side == Side::kFast);
  return use(trial.prepare(side, values));
}

}  // namespace

std::vector<Trial> trials_for(at::Device device, at::ScalarType dtype,
                              const std::optional<std::string>& optimizer) {
  return TrialList(device, dtype, optimizer).for_device();
}

Trial graph_trial(at::Device device) {
  return {"CUDA graph", std::nullopt, 0, [device](Side side, std::optional<int64_t>) {
            return [=] { return run_random_steps(device, side == Side::kFast); };
          }};
}

PathCheck check_against_reference(const Trial& trial) {
  PathCheck check{trial.name, 0, trial.tolerance};
  // With TF32, the last bit of a product's operand could decide how it is rounded.
  const NoTf32Guard exact;
  const auto run = [](const auto& work) { return work(); };
  try {
    const Results expected = on_side(trial, Side::kExact, {}, run);
    const Results found = on_side(trial, Side::kFast, {}, run);
    for (size_t i = 0; i < found.size(); ++i) {
      const auto error =
          ((found[i] - expected[i]).abs().max() / expected[i].abs().max()).item<double>();
      check.error = std::isnan(error) ? INFINITY : std::max(check.error, error);
    }
  } catch (const std::exception& error) {
    check.failure = first_line(error.what());
    check.lacked_memory = is_out_of_memory(error);
  }
  return check;
}

double time_trial(const Trial& trial, Side side, at::Device device) {
  constexpr int kRuns = 3;
  // At two bytes each, one operand is then twice the size of the cache.
  const int64_t values = accelerator::facts_of(device).cache_bytes;
  return on_side(trial, side, values, [](const auto& work) {
    work();  // warms up cuDNN and the allocator
    double least = INFINITY;
    for (int i = 0; i < kRuns; ++i) least = std::min(least, accelerator::seconds_of(work));
    return least;
  });
}

}  // namespace trainer
