#include "dist/data_parallel.h"

#include <future>

#include "support/process.h"
#include "trainer/dist/sync_batch_norm.h"

namespace trainer::test {
namespace {

// Two ranks as threads of this process, over real sockets.
void on_two_ranks(const std::function<void(const Group&)>& body) {
  const int port = free_port();
  const auto rank_main = [&](int rank) {
    Launch launch;
    launch.rank = launch.local_rank = rank;
    launch.size = launch.local_size = 2;
    launch.master_port = port;
    const Group group(launch, at::kCPU, 60);
    body(group);
    group.sum(at::zeros({1}));  // neither leaves before the other is done
  };
  std::future<void> other = std::async(std::launch::async, rank_main, 1);
  rank_main(0);
  other.get();
}

TEST(DataParallel, RanksAndAccumulationMatchOneLargeBatchWithoutBatchNorm) {
  at::manual_seed(0);
  const at::Tensor inputs = at::randn({24, 600}, at::kDouble);
  // Large enough for two buckets.
  const std::vector initial{at::randn({600, 600}, at::kDouble) / 25,
                            at::randn({3, 600}, at::kDouble)};
  const auto fresh = [&] {
    return std::vector{initial[0].clone().requires_grad_(), initial[1].clone().requires_grad_()};
  };
  const auto loss_of = [](const std::vector<at::Tensor>& weights, const at::Tensor& batch) {
    return at::linear(at::linear(batch, weights[0]).tanh(), weights[1]).square().mean();
  };
  const auto gradient_of = [&](const at::Tensor& batch) {
    const std::vector<at::Tensor> weights = fresh();
    loss_of(weights, batch).backward();
    return weights[0].grad();
  };
  on_two_ranks([&](const Group& group) {
    std::vector<at::Tensor> weights = fresh();
    DataParallel parallel(group, weights, std::nullopt);
    const std::vector<at::Tensor> batches = inputs.chunk(4);
    for (int update = 0; update < 3; ++update) {
      parallel.backward(loss_of(weights, batches[group.rank()]) / 2, /*average=*/false);
      EXPECT_TRUE(close(weights[0].grad(), gradient_of(batches[group.rank()]) / 2, 1e-12))
          << "an inner step stays local";
      parallel.backward(loss_of(weights, batches[2 + group.rank()]) / 2, /*average=*/true);
      EXPECT_TRUE(close(weights[0].grad(), gradient_of(inputs), 1e-12));
      for (at::Tensor& weight : weights) weight.mutable_grad().reset();
    }
  });
}

TEST(SyncBatchNorm, MatchesBatchNormOnTheWholeBatchInBothDirections) {
  at::manual_seed(0);
  const at::Tensor inputs = at::randn({6, 5, 3, 2}, at::kDouble) + at::arange(6).view({6, 1, 1, 1});
  const at::Tensor upstream = at::randn_like(inputs);
  const at::Tensor affine = at::randn({2, 5}, at::kDouble);
  const auto pass = [&](const Group& group) {
    const at::Tensor input = inputs.chunk(group.size())[group.rank()].clone().requires_grad_();
    const at::Tensor weights = affine.clone().requires_grad_();
    const RunningStatistics running{at::zeros({5}, at::kDouble), at::ones({5}, at::kDouble), 0.3};
    const at::Tensor output =
        group.size() > 1 ? sync_batch_norm(input, weights[0], weights[1], running, 1e-3, group)
                         : at::batch_norm(input, weights[0], weights[1], running.mean,
                                          running.variance, true, 0.3, 1e-3, false);
    output.backward(upstream.chunk(group.size())[group.rank()]);
    group.sum(weights.grad());
    return StateDict{{"output", group.gather(output.detach()).flatten(0, 1)},
                     {"input grad", group.gather(input.grad()).flatten(0, 1)},
                     {"weight grads", weights.grad()},
                     {"mean", running.mean},
                     {"variance", running.variance}};
  };
  const StateDict expected = pass({});
  on_two_ranks([&](const Group& group) { EXPECT_TRUE(close(pass(group), expected, 1e-12)); });
}

}  // namespace
}  // namespace trainer::test
