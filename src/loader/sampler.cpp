#include "loader/sampler.h"

#include <algorithm>
#include <numeric>

#include "core/random.h"

namespace trainer {
namespace {

// Deals consecutive batches of order[position, end) to the ranks in turn.
Plans deal(std::vector<int64_t> order, const BatchLayout& layout, int epoch, int64_t position,
           int64_t end) {
  return [=, order = std::move(order)]() mutable -> std::optional<BatchPlan> {
    if (position >= end) return std::nullopt;
    const int64_t first = std::min(position + layout.rank * layout.batch_size, end);
    const int64_t last = std::min(first + layout.batch_size, end);
    position += layout.ranks * layout.batch_size;
    return BatchPlan{{order.begin() + first, order.begin() + last}, epoch, first};
  };
}

// The classes take turns, and each goes round its own samples in a shuffled order.
std::vector<int64_t> balanced(const Sampling& sampling, int64_t count, Rng rng) {
  const int64_t classes = std::ssize(sampling.classes);
  const std::vector<int64_t> turns = rng.permutation(classes);
  std::vector<int64_t> drawn(count);
  for (int64_t turn = 0; turn < classes; ++turn) {
    const std::vector<int64_t>& members = sampling.classes[turns[turn]];
    const std::vector<int64_t> order = rng.permutation(std::ssize(members));
    for (int64_t i = turn; i < count; i += classes)
      drawn[i] = members[order[i / classes % order.size()]];
  }
  return drawn;
}

std::vector<int64_t> epoch_order(int64_t samples, const Sampling& sampling, int64_t seed,
                                 int epoch) {
  std::vector<int64_t> order = Rng(seed, Purpose::kOrder, {epoch}).permutation(samples);
  if (!sampling.classes.empty()) {
    const std::vector<int64_t> drawn =
        balanced(sampling, samples, Rng(seed, Purpose::kBalance, {epoch}));
    for (int64_t& index : order) index = drawn[index];
  }
  for (int64_t i = samples - 1; i > 0; --i) order[i] = order[i / sampling.repeats];
  return order;
}

}  // namespace

int64_t BatchLayout::updates_left(int64_t samples, int64_t position) const {
  return std::max<int64_t>(samples - position, 0) / global_batch();
}

Plans training_plans(int64_t samples, const BatchLayout& layout, int64_t seed, int epoch,
                     int64_t position, const Sampling& sampling) {
  const int64_t end = position + layout.updates_left(samples, position) * layout.global_batch();
  return deal(epoch_order(samples, sampling, seed, epoch), layout, epoch, position, end);
}

Plans endless_plans(int64_t samples, int64_t batch_size, int64_t seed, int64_t limit) {
  return [=, order = Rng(seed, Purpose::kOrder).permutation(samples),
          position = int64_t{0}]() mutable -> std::optional<BatchPlan> {
    if (position == limit) return std::nullopt;
    BatchPlan plan{{}, 0, position};
    while (position < limit && std::ssize(plan.indices) < batch_size)
      plan.indices.push_back(order[position++ % samples]);
    return plan;
  };
}

Plans evaluation_plans(int64_t samples, const BatchLayout& layout) {
  std::vector<int64_t> order(samples);
  std::iota(order.begin(), order.end(), 0);
  return deal(std::move(order), layout, 0, 0, samples);
}

}  // namespace trainer
