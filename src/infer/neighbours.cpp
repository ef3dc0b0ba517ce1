#include "infer/neighbours.h"

#include "core/random.h"
#include "infer/kmeans.h"

namespace trainer {
namespace {

constexpr int64_t kRowsAtOnce = 1024;
constexpr int64_t kClustersOfARow = 3;
// Marks a missing neighbour, as it is below any cosine.
constexpr double kNoNeighbour = -2;

// A sample of the rows is enough to place the centres.
at::Tensor cluster_centres(const at::Tensor& rows) {
  const auto clusters = static_cast<int64_t>(std::sqrt(rows.size(0)));
  const at::Tensor order = at::tensor(Rng(0, Purpose::kOrder).permutation(rows.size(0)));
  return spherical_kmeans(rows.index_select(0, order.slice(0, 0, 32 * clusters)), clusters);
}

// Compares all pairs of these rows, and keeps what is nearer than what has been found.
void search_among(const at::Tensor& rows, const at::Tensor& members, const Neighbours& found) {
  const at::Tensor all = rows.index_select(0, members);
  const int64_t count = found.indices.size(1);
  for (int64_t begin = 0; begin < members.size(0); begin += kRowsAtOnce) {
    const at::Tensor own = members.slice(0, begin, begin + kRowsAtOnce);
    const at::Tensor products = all.slice(0, begin, begin + kRowsAtOnce).mm(all.t());
    products.diagonal(begin).fill_(kNoNeighbour);
    const auto [nearest, places] = products.topk(std::min(count, members.size(0)), 1);
    const at::Tensor indices = members.take(places);
    const at::Tensor known = found.indices.index_select(0, own);
    nearest.masked_fill_(indices.unsqueeze(2).eq(known.unsqueeze(1)).any(2), kNoNeighbour);
    const auto [cosines, picks] =
        at::cat({found.cosines.index_select(0, own), nearest}, 1).topk(count, 1);
    found.cosines.index_copy_(0, own, cosines);
    found.indices.index_copy_(
        0, own,
        at::cat({known, indices}, 1).gather(1, picks).masked_fill_(cosines == kNoNeighbour, -1));
  }
}

}  // namespace

Neighbours nearest_neighbours(const at::Tensor& rows, int64_t count) {
  const int64_t total = rows.size(0);
  Neighbours found{at::full({total, count}, kNoNeighbour, at::kFloat),
                   at::full({total, count}, -1, at::kLong)};
  if (total <= kMaxComparedInPairs) {
    search_among(rows, at::arange(total), found);
    return found;
  }
  const at::Tensor clusters =
      nearest_centres(rows, cluster_centres(rows), kClustersOfARow).flatten();
  const at::Tensor members = clusters.argsort(/*stable=*/true, 0).div(kClustersOfARow, "floor");
  const at::Tensor sizes = clusters.bincount();
  for (int64_t cluster = 0, begin = 0; cluster < sizes.size(0); ++cluster) {
    const auto size = sizes[cluster].item<int64_t>();
    // Only a heap of equal rows is so large, and any part of it has the neighbours of all.
    for (const at::Tensor& part :
         members.narrow(0, begin, size).chunk(size / (2 * kMaxComparedInPairs) + 1))
      search_among(rows, part, found);
    begin += size;
  }
  return found;
}

}  // namespace trainer
