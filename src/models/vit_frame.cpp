#include "models/vit_frame.h"

#include "core/error.h"
#include "core/text.h"
#include "models/layers/fusion.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/functions.h"

namespace trainer::vit {
namespace {

Conventions conventions_of(const Architecture& net) {
  return {.heads = net.distilled ? std::vector<std::string>{"head", "head_dist"}
                                 : std::vector<std::string>{"head"},
          .undecayed = {"pos_embed", "cls_token", "dist_token"},
          .with_last_block = {"norm"},
          .obsolete = {"mask_token", "decoder*"},
          .renamed = {{"fc_norm.", "norm."}, {"norm.", "fc_norm."}}};
}

Architecture with_arguments(Architecture net, const Arguments& given) {
  net.encoder = net.encoder.with(given);
  given.take("reg_tokens", net.registers, 0, 64);
  given.take("final_norm", net.final_norm);
  given.take("fc_norm", net.norm_after_pool);
  given.take("pos_antialias", net.antialias);
  return net;
}

}  // namespace

Abilities Network::abilities(std::vector<GlobalPool> pools) {
  return {.pools = std::move(pools),
          .arguments = argument_names({"reg_tokens", "final_norm", "fc_norm", "pos_antialias"})};
}

Network::Network(const Architecture& net, const ModelOptions& options)
    : Classifier(conventions_of(net)),
      net_(with_arguments(net, Arguments(options.arguments))),
      pool_(options.pool),
      grid_{options.input.height / net_.encoder.patch, options.input.width / net_.encoder.patch} {
  const Encoder& encoder = net_.encoder;
  if (grid_[0] * grid_[1] == 0)
    throw InputError("it needs an input of at least {} pixels", encoder.patch);
  if (pool_ == GlobalPool::kUnset) {
    pool_ = net_.class_token ? GlobalPool::kToken : GlobalPool::kMap;
    if (net_.positions == Positions::kRotary) pool_ = GlobalPool::kAvg;
  }
  const bool picks = pool_ == GlobalPool::kToken || pool_ == GlobalPool::kMap || pooled_parts() > 1;
  if (picks && net_.norm_after_pool && Arguments(options.arguments).all().contains("fc_norm"))
    throw InputError("its pool '{}' takes no fc_norm", name_of(pool_));
  net_.norm_after_pool = net_.norm_after_pool && !picks;
  register_tokens();
  append_as<Sequential>("patch_embed")
      .append_as<Conv2d>("proj", options.channels, encoder.width,
                         ConvOptions{.kernel = encoder.patch,
                                     .stride = encoder.patch,
                                     .bias = !net_.pre_norm,
                                     .padding = Padding::kNone});
  append_as<Lambda>("tokens", [this](const at::Tensor& x) { return to_tokens(x); });
  if (net_.pre_norm) append_as<LayerNorm>("norm_pre", encoder.width, encoder.eps);
  append_blocks(options.drop_path);
  append_pool_and_norm();
  append_as<Dropout>("head_drop", options.drop);
  const int64_t features = pooled_parts() * encoder.width;
  for (const std::string& name : heads())
    heads_.push_back(add<Linear>(name, features, options.num_classes));
}

// The tokens are registered in the order of timm's state dict.
void Network::register_tokens() {
  const auto tokens = [&](const char* name, int64_t count) {
    return register_parameter(name, at::empty({1, count, net_.encoder.width}));
  };
  if (net_.class_token) tokens_.push_back(tokens("cls_token", 1));
  if (net_.registers > 0) tokens_.push_back(tokens("reg_token", net_.registers));
  if (net_.positions != Positions::kRotary)
    positions_ = tokens("pos_embed", placed_tokens() + grid_[0] * grid_[1]);
  if (net_.distilled) tokens_.insert(tokens_.begin() + 1, tokens("dist_token", 1));
}

void Network::append_blocks(double drop_path) {
  const Encoder& encoder = net_.encoder;
  BlockOptions block = encoder.block();
  AttentionOptions attention = net_.attention;
  if (net_.positions == Positions::kRotary) {
    rotation_ =
        std::make_shared<RotaryEmbedding>(grid_, leading_tokens(), encoder.width / encoder.heads);
    attention.rotate = [rotation = rotation_](const at::Tensor& qkv) { return (*rotation)(qkv); };
    block.owns_scales = true;
  }
  DropPathRates rates(drop_path, encoder.depth);
  auto& blocks = append_as<Stage>("blocks");
  for (int i = 0; i < encoder.depth; ++i) {
    blocks.append<TransformerBlock>(
        block, make_layer<Attention>(encoder.width, encoder.heads, attention), rates.next());
  }
}

void Network::append_pool_and_norm() {
  using enum GlobalPool;
  const Encoder& encoder = net_.encoder;
  if (net_.final_norm && !net_.norm_after_pool)
    norm_ = add<LayerNorm>("norm", encoder.width, encoder.eps);
  begin_head();
  if (pool_ == kMap) {
    append_as<AttentionPool>("attn_pool", net_.encoder);
  } else {
    append_as<Lambda>("pool", [this](const at::Tensor& x) { return pooled(x); });
  }
  if (net_.final_norm && net_.norm_after_pool)
    append_as<LayerNorm>("fc_norm", encoder.width, encoder.eps);
}

at::Tensor Network::forward(const at::Tensor& input) {
  const at::Tensor tokens =
      forward_fused(Layers(layers()).first(layers().size() - head_layers().size()), input);
  // The norm acts on each token alone, so it may wait until the class token is picked.
  return classify(forward_fused(
      head_layers(), finish_features(pool_ == GlobalPool::kToken ? pooled(tokens) : tokens)));
}

HeadOutputs Network::run_head(const at::Tensor& features) {
  const at::Tensor vectors = forward_fused(head_layers(), features);
  return {vectors.to(c10::promoteTypes(vectors.scalar_type(), at::kFloat)).mean(1),
          classify(vectors)};
}

at::Tensor Network::finish_features(const at::Tensor& tokens) const {
  return norm_ ? norm_->forward(tokens) : tokens;
}

at::Tensor Network::classify(const at::Tensor& vectors) const {
  const at::Tensor logits = heads_[0]->forward(vectors.select(1, 0));
  return heads_.size() == 1 ? logits : (logits + heads_[1]->forward(vectors.select(1, 1))) / 2;
}

void Network::reset_parameters() {
  for_each<Linear>([](const Linear& layer) { layer.reset_normal(0.02); });
  if (positions_.defined()) positions_.normal_(0, 0.02);
  for (size_t i = 0; i < tokens_.size(); ++i)
    tokens_[i].normal_(0, rotation_ || (net_.distilled && i == 1) ? 0.02 : 1e-6);
  if (!rotation_) return;
  heads_[0]->weight().mul_(0.001);
  for (int branch = 0; const auto& parameter : named_parameters()) {
    if (!matches_any(parameter.key(), {"*.attn.proj.weight", "*.mlp.fc2.weight"})) continue;
    const int block = branch++ / 2;
    parameter.value().div_(std::sqrt(2 * (block + 1)));
  }
}

void Network::place(at::Device device, at::MemoryFormat format) {
  if (rotation_) rotation_->place(device);
  Classifier::place(device, format);
}

at::Tensor Network::resize_positions(const std::string& name, const at::Tensor& tensor,
                                     std::optional<Size> trained_size) const {
  const Encoder& encoder = net_.encoder;
  if (name != "pos_embed" || tensor.dim() != 3 || tensor.size(0) != 1 ||
      tensor.size(2) != encoder.width)
    return tensor;
  const int64_t cells = tensor.size(1) - placed_tokens();
  if (!trained_size && cells == grid_[0] * grid_[1]) return tensor;
  const int64_t rows = trained_size ? trained_size->height / encoder.patch
                                    : std::lround(std::sqrt(std::max<int64_t>(cells, 0)));
  const std::array trained{rows, trained_size ? trained_size->width / encoder.patch : rows};
  if (trained == grid_ || cells < 1 || trained[0] * trained[1] != cells) return tensor;
  const at::Tensor patches = tensor.slice(1, placed_tokens()).to(at::kFloat);
  const at::Tensor resized =
      net_.antialias
          ? resize_grid(patches, trained, grid_)
          : channels_last(at::upsample_bicubic2d(channels_first(patches.unflatten(1, trained)),
                                                 grid_, /*align_corners=*/false))
                .flatten(1, 2);
  return at::cat({tensor.slice(1, 0, placed_tokens()), resized}, 1);
}

int64_t Network::pooled_parts() const {
  if (pool_ == GlobalPool::kTokenAvgMax) return 3;
  return pool_ == GlobalPool::kTokenAvg ? 2 : 1;
}

int64_t Network::plain_width(int64_t width) const {
  return pool_ == GlobalPool::kTokenAvgMax ? net_.encoder.width : width;
}

int64_t Network::leading_tokens() const {
  return (net_.class_token ? 1 : 0) + (net_.distilled ? 1 : 0) + net_.registers;
}

int64_t Network::placed_tokens() const {
  return net_.positions == Positions::kAllTokens ? leading_tokens() : 0;
}

at::Tensor Network::to_tokens(const at::Tensor& map) const {
  std::vector<at::Tensor> parts;
  parts.reserve(tokens_.size() + 1);
  for (const at::Tensor& token : tokens_) parts.push_back(token.expand({map.size(0), -1, -1}));
  const at::Tensor patches = channels_last(map).flatten(1, 2);
  parts.push_back(net_.positions == Positions::kPatches ? patches + positions_ : patches);
  return net_.positions == Positions::kAllTokens ? at::cat(parts, 1) + positions_
                                                 : at::cat(parts, 1);
}

at::Tensor Network::pooled(const at::Tensor& x) const {
  using enum GlobalPool;
  if (pool_ == kToken) return x.slice(1, 0, std::ssize(heads_));
  const at::Tensor patches = x.slice(1, leading_tokens());
  if (pool_ == kMax) return patches.amax(1, /*keepdim=*/true);
  at::Tensor mean = patches.mean(1, /*keepdim=*/true);
  if (pool_ == kTokenAvg) return at::cat({x.slice(1, 0, 1), mean}, 2);
  if (pool_ == kTokenAvgMax)
    return at::cat({x.slice(1, 0, 1), mean, patches.amax(1, /*keepdim=*/true)}, 2);
  if (pool_ == kAvgMax) return 0.5 * (patches.amax(1, /*keepdim=*/true) + mean);
  return mean;
}

}  // namespace trainer::vit
