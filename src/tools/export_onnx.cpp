#include "tools/export_onnx.h"

#include <spdlog/spdlog.h>

#include "infer/calibration.h"
#include "onnx/preprocessing.h"
#include "onnx/translation.h"
#include "setup/model.h"
#include "setup/resolve.h"
#include "task/task.h"
#include "tools/decoding.h"

namespace trainer {
namespace {

onnx::Value declare_images(onnx::Graph& graph, const Specs& specs, bool with_preprocessing) {
  const InputSpec& input = specs.model.input;
  onnx::Dimensions sizes{"batch"};
  if (!with_preprocessing) {
    for (const int64_t size : input.shape()) sizes.emplace_back(size);
    return graph.input("images", at::kFloat, sizes);
  }
  if (input.frames > 0) sizes.emplace_back(input.frames);
  sizes.insert(sizes.end(), {"height", "width", kChannels});
  return onnx::preprocess(graph.input("images", at::kByte, sizes), specs.loader.eval,
                          input.normalization(), input.frames > 0);
}

Json onnx_metadata(const Setup& setup, bool with_preprocessing) {
  const Specs& specs = setup.specs;
  Json metadata{{"architecture", specs.model.architecture()},
                {"task", specs.task.name},
                {"label_names", specs.task.classes},
                {"preprocessing", specs.model.input.preprocessing()},
                {"preprocessing_in_graph", with_preprocessing}};
  if (!specs.task.titles.empty()) metadata["label_titles"] = specs.task.titles;
  if (!specs.task.thresholds.empty()) metadata["thresholds"] = specs.task.thresholds;
  if (const auto temperature = Calibration::of(setup).temperature)
    metadata["temperature"] = *temperature;
  if (Json decoding = decoding_keys(setup.resolved); !decoding.empty())
    metadata["decoding"] = std::move(decoding);
  return metadata;
}

}  // namespace

fs::path export_onnx(const Config& config, const WeightsChoice& choice, const fs::path& folder,
                     bool with_preprocessing) {
  const Setup setup = resolve(config, {.job = Request::Job::kPredict, .weights = choice});
  const Specs& specs = setup.specs;
  ComputeSpec compute = specs.compute;
  compute.device = "cpu";
  compute.amp = false;
  compute.fast_kernels = false;  // ours are no operators, and so cannot be recorded
  const Runtime runtime(compute, specs.model.input, Launch{});
  const auto model = load_trained(specs.model, specs.task, setup.trained, runtime);
  require_finite(model->state_dict(), setup.trained.weights.file);
  if (specs.loader.eval.views > 1)
    spdlog::warn("the graph scores one view, where predict averages augmentation.tta");

  const auto task = make_task(specs.task);
  int64_t width = 0;
  const auto forward = [&](const at::Tensor& images) {
    at::Tensor logits = model->forward(images);
    width = logits.size(1);
    if (const OutputScale& scale = specs.task.scale; !scale.mean.empty())
      logits =
          logits * at::tensor(scale.deviation, at::kFloat) + at::tensor(scale.mean, at::kFloat);
    std::vector outputs{logits};
    if (const at::Tensor shares = task->probabilities(logits);
        with_preprocessing && shares.defined())
      outputs.push_back(shares);
    return outputs;
  };
  onnx::Graph graph;
  try {
    const std::vector<onnx::Value> outputs =
        onnx::translate(forward, declare_images(graph, specs, with_preprocessing),
                        specs.model.input.shape(), model->state_dict());
    if (outputs.size() > 1) graph.output("probabilities", outputs[1], {"batch", width});
    graph.output("logits", outputs[0], {"batch", width});
  } catch (const InputError& error) {
    throw InputError(
        "this model cannot be written as ONNX: {}. `--format timm` exports its weights",
        error.what());
  }
  std::error_code reported_by_writing;
  fs::create_directories(folder, reported_by_writing);
  fs::path file = folder / "model.onnx";
  graph.write(file, onnx_metadata(setup, with_preprocessing));
  return file;
}

}  // namespace trainer
