#include "infer/kmeans.h"

namespace trainer {

at::Tensor l2_normalize(const at::Tensor& rows) {
  return rows / at::linalg_vector_norm(rows, 2, 1, /*keepdim=*/true).clamp_min(1e-12);
}

at::Tensor nearest_centres(const at::Tensor& directions, const at::Tensor& centres, int64_t count) {
  constexpr int64_t kRowsAtOnce = 1024;
  std::vector<at::Tensor> parts;
  for (const at::Tensor& some : directions.split(kRowsAtOnce))
    parts.push_back(std::get<1>(some.mm(centres.t()).topk(count, 1)));
  return at::cat(parts);
}

at::Tensor spherical_kmeans(const at::Tensor& directions, int64_t count) {
  constexpr int kRounds = 8;
  at::Tensor centres =
      directions.index_select(0, (at::arange(count) * directions.size(0)).floor_divide(count));
  for (int round = 0; round < kRounds; ++round) {
    const at::Tensor nearest = nearest_centres(directions, centres, 1).flatten();
    // The small share keeps a centre without members where it is.
    centres = l2_normalize((centres * 1e-6).index_add_(0, nearest, directions));
  }
  return centres;
}

}  // namespace trainer
