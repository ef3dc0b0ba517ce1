// HiResCAM (Draelos and Carin): a late map times its gradient, summed over the channels.

#include "infer/heat_map.h"

#include <torch/csrc/autograd/autograd.h>

#include "core/error.h"

namespace trainer {
namespace {

// The patch tokens come last, and the first layer's kernel is one patch.
at::Tensor on_the_grid(const at::Tensor& tokens, const Classifier& model, const at::Tensor& image) {
  const std::vector<at::Tensor> weights = model.parameters();
  const auto kernel = std::ranges::find(weights, image.dim(), &at::Tensor::dim);
  if (kernel == weights.end()) throw InputError("heat maps need a model that embeds patches");
  std::vector<int64_t> grid;
  for (int64_t dim = 2; dim < image.dim(); ++dim)
    grid.push_back(image.size(dim) / kernel->size(dim));
  return tokens.slice(0, -c10::multiply_integers(grid)).view(grid);
}

// Returns the class activation map, [H, W] or [T, H, W], at the model's own resolution.
at::Tensor evidence_in(Classifier& model, const at::Tensor& image,
                       const at::Tensor& heat_map_weights) {
  const at::AutoGradMode with_gradients(true);
  std::vector<BlockOutput> blocks;
  const at::Tensor features = model.forward_intermediates(image.detach().requires_grad_(), blocks);
  if (blocks.empty()) throw InputError("heat maps need a built-in model");
  // A transformer's last output may be read only at the class token, which tells no place.
  const bool has_tokens = blocks.back().attention_input.defined();
  const at::Tensor& map = has_tokens ? blocks.back().attention_input : blocks.back().output;
  const at::Tensor gradient =
      torch::autograd::grad({(model.forward_head(features) * heat_map_weights).sum()}, {map})[0];
  at::Tensor sums = (gradient * map.detach()).sum(has_tokens ? -1 : 1).cpu()[0].contiguous();
  return sums.dim() == 1 ? on_the_grid(sums, model, image) : sums;
}

// `pixels` is uint8 [T, H, W, 3]. Without evidence the picture is grey; with more, it goes through
// red to yellow.
Image coloured(const at::Tensor& pixels, const at::Tensor& evidence) {
  const at::Tensor positive = evidence.nan_to_num(0, 0, 0).relu();
  // The scale is not the maximum, as a transformer has a few tokens that outshine all others.
  const at::Tensor full =
      at::maximum(positive.quantile(0.97), positive.max() / 10).clamp_min(1e-30);
  const at::Tensor cells =
      (positive / full).clamp_max(1).view({1, 1, -1, evidence.size(-2), evidence.size(-1)});
  const at::Tensor heat =
      at::upsample_trilinear3d(cells, pixels.sizes().slice(0, 3), /*align_corners=*/false)[0][0]
          .unsqueeze(3);
  const at::Tensor glow = at::cat({at::ones_like(heat), heat.square(), at::zeros_like(heat)}, 3);
  const at::Tensor grey = pixels.mean(3, /*keepdim=*/true, at::kFloat);
  const at::Tensor blend =
      at::lerp(grey * 0.8, glow * 255, heat * 0.7).round().to(at::kByte).contiguous();
  Image image({static_cast<int>(blend.size(2)), static_cast<int>(blend.size(0) * blend.size(1))});
  std::copy_n(blend.const_data_ptr<uint8_t>(), blend.numel(), image.bytes().data());
  return image;
}

}  // namespace

std::vector<Image> draw_heat_maps(Classifier& model, const Task& task, const HostBatch& batch,
                                  const at::Tensor& outputs, const Runtime& runtime) {
  if (model.is_training()) model.eval();
  const at::Tensor images = runtime.upload(batch).images;
  const at::Tensor heat_map_weights = task.heat_map_weights(outputs).to(runtime.device);
  const at::Tensor pixels = batch.pixels.unflatten(1, {batch.views, std::max(batch.frames, 1), -1});
  std::vector<Image> maps;
  maps.reserve(batch.size());
  // Samples go one at a time, so that no more memory is needed than for predicting.
  for (int64_t row = 0; row < batch.size(); ++row)
    maps.push_back(coloured(pixels[row][0],
                            evidence_in(model, images.narrow(0, row, 1), heat_map_weights[row])));
  return maps;
}

}  // namespace trainer
