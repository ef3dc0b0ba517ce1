#include "trainer/tools/selftest.h"

#include <c10/util/ScopeExit.h>
#include <spdlog/spdlog.h>
#include <torch/csrc/autograd/autograd.h>

#include "setup/model.h"
#include "setup/resolve.h"
#include "setup/trials.h"
#include "trainer/core/system.h"
#include "trainer/device/device.h"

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

StateDict gradients_on(at::Device device, at::MemoryFormat format, Classifier& model,
                       const at::Tensor& images) {
  model.place(device, format);
  StateDict gradients = model.trainable();
  std::vector<at::Tensor> parameters;
  for (const auto& entry : gradients) parameters.push_back(entry.second);
  const at::Tensor logits =
      model.forward((images.dim() == 4 ? images.contiguous(format) : images).to(device));
  const at::Tensor labels = at::arange(logits.size(0), device).to(at::kLong) % logits.size(1);
  const std::vector<at::Tensor> found =
      torch::autograd::grad({at::cross_entropy_loss(logits, labels)}, parameters);
  for (size_t i = 0; i < found.size(); ++i) gradients[i].second = found[i].cpu();
  return gradients;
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
    std::ranges::transform(trials_for(device, dtype, optimizer), std::back_inserter(checks), judge);
  }
  if (!device.is_cpu()) checks.push_back(judge(graph_trial(device)));
  return checks;
}

PathCheck check_model_gradients(const Config& config) {
  const Specs specs = resolve(config, {Request::Job::kBuild}).specs;
  ModelSpec spec = specs.model;
  ModelOptions& options = spec.options;
  if (!spec.script.empty()) {
    options.num_classes = count_outputs(spec, {});
  } else if (options.num_classes <= 0) {
    options.num_classes = 8;
  }
  // Each device draws other random numbers, and TF32 or AMP would hide faults behind its rounding.
  options.drop = options.drop_path = options.drop_block = options.video.attention_drop = 0;
  ComputeSpec compute = specs.compute;
  if (compute.channels_last == Toggle::kAuto && (compute.amp || compute.tf32))
    compute.channels_last = Toggle::kOn;
  compute.amp = compute.tf32 = false;
  const Runtime runtime(compute, spec.input, Launch{});
  set_fast_kernels(compute.fast_kernels);  // a run in another precision may keep any of them
  const std::shared_ptr<Classifier> model = build_model(spec, runtime);
  open_up(*model);

  std::vector<int64_t> shape = spec.input.shape();
  shape.insert(shape.begin(), spec.input.frames > 0 ? 2 : 8 * std::max(spec.batch_norm_splits, 1));
  seed_device(at::kCPU, 1);
  const at::Tensor images = at::randn(shape);
  const StateDict found = gradients_on(runtime.device, runtime.format, *model, images);
  const auto restore = c10::make_scope_exit([&] { set_fast_kernels(compute.fast_kernels); });
  set_fast_kernels(false);
  const StateDict expected = gradients_on(at::kCPU, at::MemoryFormat::Contiguous, *model, images);

  // Some gradients are 0 but for rounding, such as that of a bias before a BatchNorm.
  std::vector<at::Tensor> norms;
  for (const auto& entry : expected) norms.push_back(entry.second.norm());
  const at::Tensor floor = at::stack(norms).median() * 1e-2;
  PathCheck check{.name = fmt::format("gradients of {}", spec.name), .tolerance = 0.2};
  std::string worst;
  for (size_t i = 0; i < found.size(); ++i) {
    const auto error =
        ((found[i].second - expected[i].second).norm() / (norms[i] + floor)).item<double>();
    if (error <= check.error) continue;
    check.error = std::isnan(error) ? INFINITY : error;
    worst = found[i].first;
  }
  if (!check.passed())
    check.failure = fmt::format("that of {} is off by {:.1e} of the CPU's", worst, check.error);
  return check;
}

}  // namespace trainer
