#include "trainer/models/layers/functions.h"

namespace trainer {

at::Tensor global_pool(const at::Tensor& input, GlobalPool pool) {
  // Not adaptive_max_pool2d, whose CUDA backward has no deterministic form.
  const auto maximum = [&] {
    return std::get<0>(input.flatten(2).max(2, /*keepdim=*/true)).unsqueeze(3);
  };
  switch (pool) {
    case GlobalPool::kMax: return maximum();
    case GlobalPool::kAvgMax: return 0.5 * (spatial_mean(input) + maximum());
    case GlobalPool::kCatAvgMax: return at::cat({spatial_mean(input), maximum()}, 1);
    default: return spatial_mean(input);
  }
}

int64_t pooled_width(GlobalPool pool, int64_t channels) {
  return pool == GlobalPool::kCatAvgMax ? 2 * channels : channels;
}

}  // namespace trainer
