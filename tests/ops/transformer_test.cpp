#include "ops/attention.h"
#include "ops/layer_norm.h"
#include "ops/targets.h"

namespace trainer::test {
namespace {

using TransformerOps = OnEachTarget;

TEST_P(TransformerOps, LayerNormAddsTheGradientOfItsShortcut) {
  for (int i = 0; i < 60; ++i) {
    const at::ScalarType type = any_type();
    const int64_t channels = rng.between(8, 200);
    const int branches = i % 3;  // the norm alone, with the shortcut, or the shortcut alone
    const auto join = [&](const at::Tensor& normalized, const at::Tensor& shortcut) {
      return branches == 0 ? normalized : at::stack({normalized * (2 - branches), shortcut});
    };
    ASSERT_TRUE(matches(
        [&](const Tensors& x) {
          const auto [normalized, shortcut] = begin_normed_branch({x[0]}, x[1], x[2], 1e-3);
          return join(normalized, shortcut);
        },
        [&](const Tensors& x) {
          return join(at::layer_norm(x[0], channels, x[1], x[2], 1e-3), x[0]);
        },
        {drawn({rng.between(1, 5), rng.between(1, 400), channels}, type) + 10, drawn(channels),
         drawn(channels)},
        tolerance_for(type)));
  }
}

at::Tensor attention_by_definition(const Tensors& x) {
  const Tensors parts = x[0].permute({2, 0, 3, 1, 4}).unbind(0);
  at::Tensor logits = parts[0].matmul(parts[1].transpose(2, 3)) / std::sqrt(x[0].size(4));
  if (x[1].defined()) logits = logits + x[1].repeat({x[0].size(0) / x[1].size(0), 1, 1, 1});
  return logits.softmax(3).matmul(parts[2]).transpose(1, 2);
}

TEST_P(TransformerOps, AttentionWithAndWithoutABias) {
  const auto ours = [](const Tensors& x) { return self_attention(x[0], x[1], 0); };
  for (int i = 0; i < 50; ++i) {
    const at::ScalarType type = any_type();
    const int64_t period = rng.between(1, 3);
    const int64_t heads = rng.between(1, 3);
    const auto tokens = static_cast<int64_t>(rng.log_uniform(1, 300));
    at::Tensor bias;
    if (rng.chance(0.5)) {  // with a mask like Swin's
      const std::vector sizes{period, heads, tokens, tokens};
      bias = at::randn(sizes) - 100 * (at::rand(sizes) < 0.3).triu(1);
    }
    ASSERT_TRUE(matches(
        ours, attention_by_definition,
        {drawn({period * rng.between(1, 3), tokens, 3, heads, rng.between(1, 80)}, type), bias},
        tolerance_for(type)));
  }
  // As in a video, more keys than one block of a product takes.
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16})
    EXPECT_TRUE(matches(ours, attention_by_definition, {drawn({1, 1100, 3, 1, 16}, type), {}},
                        tolerance_for(type)));
}

INSTANTIATE_ON_EACH_TARGET(TransformerOps);

}  // namespace
}  // namespace trainer::test
