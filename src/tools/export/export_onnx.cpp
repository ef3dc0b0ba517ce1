#include "tools/export/export_onnx.h"

#include <spdlog/spdlog.h>

#include "core/outputs.h"
#include "infer/predictor.h"
#include "onnx/preprocessing.h"
#include "onnx/translation.h"
#include "resolve/resolve.h"
#include "tools/export/decoding.h"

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

Json onnx_metadata(const Resolved& resolved, const Predictor& predictor, bool with_preprocessing) {
  const Specs& specs = resolved.specs;
  Json metadata{{"architecture", specs.model.architecture()},
                {"task", specs.task.name},
                {"label_names", specs.task.classes},
                {"preprocessing", specs.model.input.preprocessing()},
                {"preprocessing_in_graph", with_preprocessing}};
  if (!specs.task.titles.empty()) metadata["label_titles"] = specs.task.titles;
  if (!specs.task.thresholds.empty()) metadata["thresholds"] = specs.task.thresholds;
  const Calibration& calibration = predictor.calibration();
  if (calibration.temperature) metadata["temperature"] = *calibration.temperature;
  if (const at::Tensor& offsets = calibration.offsets; offsets.defined())
    metadata["offsets"] = std::vector(offsets.const_data_ptr<double>(),
                                      offsets.const_data_ptr<double>() + offsets.numel());
  if (const std::optional<OperatingPoint>& point = calibration.operating_point)
    metadata["operating_point"] = {{"normal_index", point->normal_class},
                                   {"threshold", point->threshold}};
  if (Json decoding = decoding_keys(resolved.record); !decoding.empty())
    metadata["decoding"] = std::move(decoding);
  return metadata;
}

}  // namespace

fs::path export_onnx(const Config& config, const WeightsChoice& choice, const fs::path& folder,
                     bool with_preprocessing) {
  fs::path file = result_file(folder, "model.onnx");
  const Resolved resolved = resolve(config, {.job = Request::Job::kPredict, .weights = choice});
  const Specs& specs = resolved.specs;
  ComputeSpec compute = specs.compute;
  compute.device = "cpu";
  compute.amp = false;
  compute.fast_kernels = false;  // ours are no operators, and so cannot be recorded
  const Runtime runtime(compute, specs.model.input, Launch{});
  const Predictor predictor(specs.model, specs.task, resolved.trained, runtime);
  require_finite(predictor.model().state_dict(), resolved.trained.weights.file);
  if (specs.loader.eval.views > 1)
    spdlog::warn("the graph scores one view, where predict averages augmentation.tta");

  int64_t width = 0;
  const auto forward = [&](const at::Tensor& images) {
    const at::Tensor logits = predictor.outputs(images, at::kFloat);
    width = logits.size(1);
    std::vector outputs{logits};
    if (const at::Tensor shares = predictor.task().probabilities(logits);
        with_preprocessing && shares.defined())
      outputs.push_back(shares);
    return outputs;
  };
  onnx::Graph graph;
  try {
    const std::vector<onnx::Value> outputs =
        onnx::translate(forward, declare_images(graph, specs, with_preprocessing),
                        specs.model.input.shape(), predictor.model().state_dict());
    if (outputs.size() > 1) graph.output("probabilities", outputs[1], {"batch", width});
    graph.output("logits", outputs[0], {"batch", width});
  } catch (const InputError& error) {
    throw InputError(
        "this model cannot be written as ONNX: {}. `--format timm` exports its weights",
        error.what());
  }
  std::error_code reported_by_writing;
  fs::create_directories(folder, reported_by_writing);
  graph.write(file, onnx_metadata(resolved, predictor, with_preprocessing));
  return file;
}

}  // namespace trainer
