#include "tools/selftest/selftest.h"

#include <c10/util/ScopeExit.h>
#include <spdlog/spdlog.h>
#include <torch/csrc/autograd/autograd.h>

#include "core/system.h"
#include "device/device.h"
#include "pretrained/weights.h"
#include "resolve/resolve.h"
#include "runtime/runtime.h"
#include "runtime/step_graph.h"

namespace trainer {
namespace {

// Many branches start with a scale of nearly 0, which would hide all gradients inside them. And
// with half its ReLUs shut, a deep net blows rounding up into percents.
void open_up(const Classifier& model) {
  for (const auto& [name, parameter] : model.trainable()) {
    if (parameter.dim() != 1) continue;
    if (name.ends_with("bias")) {
      parameter.detach().add_(1);
    } else if (parameter.abs().max().item<float>() < 0.1) {
      parameter.detach().fill_(0.1);
    }
  }
}

// One pass over the same images each time, wherever and however the model is asked to make it.
class GradientProbe {
 public:
  GradientProbe(Classifier& model, at::Tensor images) : model_(model), images_(std::move(images)) {}

  struct Way {
    at::Device device;
    at::MemoryFormat format;
    bool fast_kernels;
    std::optional<at::ScalarType> amp_dtype{};
    bool replayed = false;
  };

  // Returns the gradients on the host, by the parameters' names.
  StateDict operator()(const Way& way) const {
    set_fast_kernels(way.fast_kernels);
    model_.place(way.device, way.format);
    StateDict gradients = model_.trainable();
    std::vector<at::Tensor> parameters;
    for (const auto& entry : gradients) parameters.push_back(entry.second);
    StepGraph graph(
        "checks", way.replayed ? graph_recorder(way.device) : Recorder(),
        [&](const Batch& batch) { return flat_gradients(batch.images, parameters, way); });
    const Batch batch{
        (images_.dim() == 4 ? images_.contiguous(way.format) : images_).to(way.device), {}};
    at::Tensor flat = graph.run(batch);
    while (graph.can_record() && !graph.replays()) flat = graph.run(batch);
    if (way.replayed && !graph.replays()) throw Error("no graph was recorded");
    flat = flat.cpu();
    for (int64_t offset = 0; auto& [name, tensor] : gradients) {
      tensor = flat.narrow(0, offset, tensor.numel());
      offset += tensor.numel();
    }
    return gradients;
  }

 private:
  at::Tensor flat_gradients(const at::Tensor& images, const std::vector<at::Tensor>& parameters,
                            const Way& way) const {
    const double scale = way.amp_dtype == at::kHalf ? 256 : 1;  // against underflow
    const at::Tensor loss = [&] {
      const Autocast autocast(way.device, way.amp_dtype);
      const at::Tensor logits = model_.forward(images).to(at::kFloat);
      const at::Tensor labels =
          at::arange(logits.size(0), way.device).to(at::kLong) % logits.size(1);
      return at::cross_entropy_loss(logits, labels);
    }();
    std::vector<at::Tensor> found = torch::autograd::grad({loss * scale}, parameters);
    for (at::Tensor& gradient : found) gradient = gradient.flatten();
    return at::cat(found) / scale;
  }

  Classifier& model_;
  at::Tensor images_;
};

// For each tensor, the norm of the difference as a share of the expected norm.
std::vector<double> relative_errors(const StateDict& found, const StateDict& expected) {
  // Some gradients are 0 but for rounding, such as that of a bias before a BatchNorm.
  std::vector<at::Tensor> norms;
  for (const auto& entry : expected) norms.push_back(entry.second.norm());
  const at::Tensor floor = at::stack(norms).median() * 1e-2;
  std::vector<double> errors;
  for (size_t i = 0; i < found.size(); ++i) {
    const auto error =
        ((found[i].second - expected[i].second).norm() / (norms[i] + floor)).item<double>();
    errors.push_back(std::isnan(error) ? INFINITY : error);
  }
  return errors;
}

// Judges the tensor that uses the largest share of its tolerance.
PathCheck compare_gradients(std::string name, const std::function<StateDict()>& compute,
                            const StateDict& expected, const std::vector<double>& tolerances) {
  PathCheck check{std::move(name), 0, tolerances.at(0)};
  try {
    const std::vector<double> errors = relative_errors(compute(), expected);
    for (size_t i = 0; i < errors.size(); ++i) {
      if (errors[i] / tolerances[i] <= check.error / check.tolerance) continue;
      check.error = errors[i];
      check.tolerance = tolerances[i];
      if (check.error > check.tolerance)
        check.failure =
            fmt::format("that of {} is off by {:.1e} of the CPU's", expected[i].first, check.error);
    }
  } catch (const Error& error) {
    check.failure = error.what();
  }
  return check;
}

}  // namespace

std::vector<PathCheck> check_fast_paths(const std::string& device_name) {
  const at::Device device = select_device(device_name, 0);
  prepare_device(device, {.threads = usable_cores(), .tf32 = false});
  spdlog::info("Device: {}", describe_device(device));
  // An update is in float32 whatever the type, so each type tries another kind of optimizer.
  std::vector<PathCheck> checks;
  for (const auto& [dtype, optimizer] :
       {std::pair{at::kFloat, "sgd"}, {at::kBFloat16, "adamw"}, {at::kHalf, "lamb"}}) {
    if (device.is_cpu() && dtype == at::kHalf) continue;
    std::ranges::transform(trials_for(device, dtype, optimizer), std::back_inserter(checks),
                           check_against_reference);
  }
  if (!device.is_cpu()) checks.push_back(check_against_reference(graph_trial(device)));
  return checks;
}

std::vector<PathCheck> check_model_gradients(const Config& config) {
  const Specs specs = resolve(config, {Request::Job::kBuild}).specs;
  ModelSpec spec = specs.model;
  ModelOptions& options = spec.options;
  if (!spec.script.empty()) {
    options.num_classes = count_outputs(spec, {});
  } else if (options.num_classes <= 0) {
    options.num_classes = 8;
  }
  // Each device draws other random numbers, and TF32 would hide faults behind its rounding.
  options.drop = options.drop_path = options.drop_block = options.video.attention_drop = 0;
  ComputeSpec compute = specs.compute;
  if (compute.channels_last == Toggle::kAuto && (compute.amp || compute.tf32))
    compute.channels_last = Toggle::kOn;
  compute.tf32 = false;
  const Runtime runtime(compute, spec.input, Launch{});

  const std::shared_ptr<Classifier> model = build_model(spec, runtime.placement());
  open_up(*model);

  std::vector<int64_t> shape = spec.input.shape();
  shape.insert(shape.begin(), spec.input.frames > 0 ? 2 : 8 * std::max(spec.batch_norm_splits, 1));
  seed_device(at::kCPU, 1);
  const GradientProbe gradients(*model, at::randn(shape));
  const auto restore = c10::make_scope_exit([&] { set_fast_kernels(compute.fast_kernels); });
  const StateDict expected = gradients({at::kCPU, at::MemoryFormat::Contiguous, false});
  std::vector<double> tolerances(expected.size(), 0.2);
  std::vector<PathCheck> checks;
  const auto check = [&](const char* title, const GradientProbe::Way& way) {
    checks.push_back(compare_gradients(
        fmt::format("{} of {}", title, spec.name), [&] { return gradients(way); }, expected,
        tolerances));
  };
  // All fast paths are checked, since a run in another precision may keep any of them.
  check("gradients", {runtime.device, runtime.format, compute.fast_kernels});
  if (runtime.device.is_cpu() || !runtime.amp_dtype) return checks;

  // How much mixed precision rounds depends on the model, so LibTorch's own error is the measure.
  tolerances = relative_errors(
      gradients({runtime.device, runtime.format, false, runtime.amp_dtype}), expected);
  for (double& tolerance : tolerances) tolerance = 3 * tolerance + 0.05;
  check("AMP gradients", {runtime.device, runtime.format, compute.fast_kernels, runtime.amp_dtype});
  if (compute.cuda_graph && !specs.solver.graph_obstacle)
    check("replayed AMP gradients", {runtime.device, runtime.format, compute.fast_kernels,
                                     runtime.amp_dtype, /*replayed=*/true});
  return checks;
}

}  // namespace trainer
