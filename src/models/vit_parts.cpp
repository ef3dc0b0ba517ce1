#include "models/vit_parts.h"

#include <numbers>

#include "core/error.h"
#include "trainer/models/layers/cost.h"

namespace trainer::vit {
namespace {

class SplitSwiGlu : public Layer {
 public:
  SplitSwiGlu(int64_t channels, int64_t hidden)
      : gates_(add<Linear>("fc1_g", channels, hidden)),
        values_(add<Linear>("fc1_x", channels, hidden)),
        out_(add<Linear>("fc2", hidden, channels)) {}

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor gates = at::silu(gates_->forward(input));
    return out_->forward(gates * values_->forward(input));
  }

 private:
  std::shared_ptr<Linear> gates_;
  std::shared_ptr<Linear> values_;
  std::shared_ptr<Linear> out_;
};

std::shared_ptr<Layer> make_mlp(MlpKind kind, int64_t channels, int64_t hidden) {
  using enum MlpKind;
  if (kind == kGelu) return make_layer<Mlp>(channels, hidden);
  if (kind == kSplitSwiGlu) return std::make_shared<SplitSwiGlu>(channels, hidden);
  const auto mlp = make_layer<Sequential>();
  mlp->append_as<Linear>("fc1", channels, hidden);
  mlp->append_as<Lambda>("act", [kind](const at::Tensor& x) {
    if (kind == kTanhGelu) return at::gelu(x, "tanh");
    if (kind == kQuickGelu) return x * (1.702 * x).sigmoid_();
    const std::vector<at::Tensor> halves = x.chunk(2, -1);
    return at::silu(halves[0]) * halves[1];
  });
  mlp->append_as<Linear>("fc2", kind == kPackedSwiGlu ? hidden / 2 : hidden, channels);
  return mlp;
}

}  // namespace

Encoder Encoder::with(const Arguments& given) const {
  Encoder net = *this;
  given.take("embed_dim", net.width, 1, 4096);
  given.take("depth", net.depth, 1, 64);
  given.take("num_heads", net.heads, 1, 4096);
  given.take("patch_size", net.patch, 1, 64);
  given.take("mlp_ratio", net.mlp_ratio, 1, 16);
  given.take("norm_eps", net.eps, 0, 1);
  if (const auto activation = given.choice("act_layer", {"gelu", "gelu_tanh", "quick_gelu"})) {
    if (mlp >= MlpKind::kPackedSwiGlu) throw InputError("its SwiGLU takes no act_layer");
    net.mlp = static_cast<MlpKind>(*activation);
  }
  if (net.width % net.heads != 0)
    throw InputError("its embed_dim, {}, is no multiple of its num_heads, {}", net.width,
                     net.heads);
  return net;
}

BlockOptions Encoder::block() const {
  return {.channels = width,
          .hidden = static_cast<int64_t>(static_cast<double>(width) * mlp_ratio),
          .norm_eps = eps,
          .layer_scale = layer_scale,
          .make_mlp = std::bind_front(make_mlp, mlp)};
}

std::vector<std::string> argument_names(std::vector<std::string> more) {
  more.insert(more.begin(), {"embed_dim", "depth", "num_heads", "patch_size", "mlp_ratio",
                             "act_layer", "norm_eps"});
  return more;
}

AttentionPool::AttentionPool(const Encoder& net)
    : heads_(net.heads),
      latent_(register_parameter("latent", at::empty({1, 1, net.width}))),
      query_(add<Linear>("q", net.width, net.width)),
      keys_and_values_(add<Linear>("kv", net.width, 2 * net.width)),
      proj_(add<Linear>("proj", net.width, net.width)),
      norm_(add<LayerNorm>("norm", net.width, net.eps)),
      mlp_(register_module("mlp", make_mlp(net.mlp, net.width, net.block().hidden))) {}

at::Tensor AttentionPool::forward(const at::Tensor& input) {
  const int64_t width = input.size(2);
  const auto by_head = [&](const at::Tensor& x) {
    return x.unflatten(2, {heads_, width / heads_}).transpose(1, 2);
  };
  const at::Tensor query = by_head(query_->forward(latent_)).expand({input.size(0), -1, -1, -1});
  const std::vector<at::Tensor> halves = keys_and_values_->forward(input).chunk(2, 2);
  // With one query, the weights are too few to need a fused kernel.
  const at::Tensor logits = query.matmul(by_head(halves[0]).mT()) / std::sqrt(width / heads_);
  const at::Tensor mixed = logits.softmax(3).matmul(by_head(halves[1])).transpose(1, 2).flatten(2);
  const at::Tensor x = proj_->forward(CostLedger::report(*this, 2 * input.size(1) * width, mixed));
  return x + mlp_->forward(norm_->forward(x));
}

void AttentionPool::reset_parameters() { latent_.normal_(0, 1 / std::sqrt(latent_.numel())); }

RotaryEmbedding::RotaryEmbedding(std::array<int64_t, 2> grid, int64_t leading_tokens,
                                 int64_t head_width) {
  if (head_width % 4 != 0)
    throw InputError("its heads' width, {}, is no multiple of 4", head_width);
  // The places and periods are float32, as in timm.
  const auto places = [](int64_t cells) {
    return 2 * ((at::arange(cells, at::kFloat) + 0.5) / cells) - 1;
  };
  const at::Tensor periods = at::pow(100, 4 * at::arange(head_width / 4, at::kFloat) / head_width);
  const at::Tensor cells = at::cartesian_prod({places(grid[0]), places(grid[1])}).to(at::kDouble);
  const at::Tensor half = (2 * std::numbers::pi * cells.unsqueeze(2) / periods).flatten(1);
  // The values, and the tokens before the patches, turn by 0.
  at::Tensor angles = at::zeros({leading_tokens + cells.size(0), 3, 1, head_width}, at::kDouble);
  angles.slice(0, leading_tokens)
      .slice(1, 0, 2)
      .copy_(at::cat({-half, half}, 1).view({-1, 1, 1, head_width}));
  table_ = at::stack({angles.cos(), angles.sin()});
}

at::Tensor RotaryEmbedding::operator()(const at::Tensor& qkv) const {
  const at::Tensor table = table_.to(c10::promoteTypes(qkv.scalar_type(), at::kFloat));
  return (qkv * table[0]).addcmul_(qkv.roll(qkv.size(4) / 2, 4), table[1]).to(qkv.dtype());
}

}  // namespace trainer::vit
