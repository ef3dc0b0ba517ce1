#include "train/frozen_trunk.h"

namespace trainer {

std::unique_ptr<FrozenTrunk> FrozenTrunk::of(Classifier& model, at::IntArrayRef sample,
                                             int64_t kept_bytes) {
  std::vector<at::Tensor> learning = model.parameters();
  std::erase_if(learning, [](const at::Tensor& one) { return !one.requires_grad(); });
  std::optional<SplitModel> parts = SplitModel::before(learning, model, sample);
  return parts ? std::make_unique<FrozenTrunk>(std::move(*parts), kept_bytes) : nullptr;
}

at::Tensor FrozenTrunk::outputs(const at::Tensor& images) {
  if (!keeps_ || !images.is_cpu()) return compute(images);
  // One at a time, so that an output has the same bits whichever others were kept, as on resuming.
  std::vector<at::Tensor> each = images.split(1);
  for (at::Tensor& one : each) one = recall(one);
  return at::cat(each);
}

at::Tensor FrozenTrunk::forward(const at::Tensor& images, double noise) {
  const at::Tensor tokens = outputs(images);
  if (noise == 0 || tokens.dim() != 3) return model_.finish(tokens);
  // Every third token will do, without the class token.
  const at::Tensor deviations =
      tokens.slice(1, 1, tokens.size(1), 3).std(at::IntArrayRef{0, 1}, /*unbiased=*/false);
  const at::Tensor shifts = at::randn({tokens.size(0), 1, tokens.size(2)}, tokens.options());
  return model_.finish(tokens + shifts * deviations * noise);
}

at::Tensor FrozenTrunk::compute(const at::Tensor& images) {
  const at::NoGradGuard no_grad;
  const bool is_first = packed_.empty();
  for (const std::shared_ptr<Layer>& layer : model_.trunk()) {
    if (layer->is_training()) layer->eval();
    if (is_first) packed_.emplace_back(*layer);
  }
  computed_ += images.size(0);
  return forward_fused(model_.trunk(), images);
}

at::Tensor FrozenTrunk::recall(const at::Tensor& image) {
  const at::Tensor dense = image.contiguous(image.suggest_memory_format());
  const size_t key = std::hash<std::string_view>{}(
      {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
  if (const auto found = kept_.find(key); found != kept_.end()) return found->second;
  at::Tensor output = compute(dense);
  if (std::cmp_less_equal(output.nbytes(), room_)) {
    room_ -= static_cast<int64_t>(output.nbytes());
    kept_.emplace(key, output);
  }
  return output;
}

}  // namespace trainer
