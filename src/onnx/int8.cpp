#include "onnx/int8.h"

#include <spdlog/spdlog.h>

#include "core/system.h"
#include "onnx/quantizer.h"
#include "onnx/session.h"

namespace trainer::onnx {
namespace {

// The outputs' root mean square error, as a share of how much they differ between pictures.
constexpr double kMostInt8Noise = 0.05;
constexpr int64_t kInputsForOneLayer = 6;

}  // namespace

Int8Layers make_int8(Graph& graph, const Value& images, const Value& logits,
                     const at::Tensor& inputs, bool are_relative) {
  const Quantizer quantizer(graph, images, logits, inputs);
  const auto outputs_with = [&](std::span<const std::string> layers, const at::Tensor& some) {
    Graph trial = graph;
    quantizer.apply(trial, {layers.begin(), layers.end()});
    const Session session = Session::of_bytes(trial.part(images, {logits}), usable_cores());
    std::vector<at::Tensor> rows = some.split(1);
    for (at::Tensor& row : rows) row = session.run(row).at(logits.name);
    const at::Tensor outputs = at::cat(rows).to(at::kDouble);
    return are_relative ? outputs - outputs.mean(1, /*keepdim=*/true) : outputs;
  };
  const at::Tensor exact = outputs_with({}, inputs);
  // A regression's outputs may have different units.
  const at::Tensor variances = exact.var(0, /*unbiased=*/false).clamp_min(1e-30);
  const at::Tensor spread = are_relative ? variances.mean() : variances;
  const auto noise_of = [&](std::span<const std::string> layers, int64_t step) {
    const at::Tensor errors = outputs_with(layers, inputs.slice(0, 0, inputs.size(0), step)) -
                              exact.slice(0, 0, inputs.size(0), step);
    const auto noise = (errors.square() / spread).mean().sqrt().item<double>();
    spdlog::debug("With {} layers in int8, the noise is {:.3f}", layers.size(), noise);
    return std::isnan(noise) ? INFINITY : noise;
  };

  std::vector<std::string> layers = quantizer.layers();
  size_t count = layers.size();
  if (noise_of(layers, 1) > kMostInt8Noise) {
    spdlog::info("Finding which of the {} layers must stay in float", count);
    std::map<std::string, double> harm;
    for (const std::string& layer : layers)
      harm[layer] = noise_of({&layer, 1}, inputs.size(0) / kInputsForOneLayer + 1);
    std::ranges::stable_sort(layers, {}, [&](const std::string& layer) { return harm[layer]; });
    size_t too_many = std::exchange(count, 0);
    while (too_many - count > 1) {
      const size_t middle = (count + too_many) / 2;
      (noise_of(std::span(layers).first(middle), 1) > kMostInt8Noise ? too_many : count) = middle;
    }
  }
  quantizer.apply(graph, {layers.begin(), layers.begin() + static_cast<int64_t>(count)});
  return {count, layers.size()};
}

}  // namespace trainer::onnx
