// ViT, DeiT and DeiT III as in timm.

#include "models/families.h"
#include "trainer/core/error.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/functions.h"
#include "trainer/models/layers/transformer.h"

namespace trainer {
namespace {

constexpr double kVitEps = 1e-6;

enum class Flavor : uint8_t {
  kPlain,
  kDistilled,  // a second token and head, whose logits are averaged with the first's
  kDeit3,      // LayerScale, and no position embedding on the class token
};

struct VitShape {
  int64_t width;
  int depth;
  int64_t heads;
  int64_t patch = 16;
  Flavor flavor = Flavor::kPlain;
};

Conventions conventions_of(const VitShape& net) {
  return {.heads = net.flavor == Flavor::kDistilled ? std::vector<std::string>{"head", "head_dist"}
                                                    : std::vector<std::string>{"head"},
          .undecayed = {"pos_embed", "*_token"},
          .with_last_block = {"norm"},
          .obsolete = {"mask_token", "decoder*"},
          .renamed = {{"fc_norm.", "norm."}, {"norm.", "fc_norm."}}};
}

class Vit : public Classifier {
 public:
  Vit(const VitShape& net, const ModelOptions& options)
      : Classifier(conventions_of(net)),
        net_(net),
        pool_(options.pool == GlobalPool::kUnset ? GlobalPool::kToken : options.pool),
        grid_{options.input.height / net.patch, options.input.width / net.patch} {
    if (grid_[0] * grid_[1] == 0)
      throw InputError("it needs an input of at least {} pixels", net.patch);
    const bool distilled = net.flavor == Flavor::kDistilled;
    tokens_.push_back(register_parameter("cls_token", at::empty({1, 1, net.width})));
    positions_ = register_parameter(
        "pos_embed", at::empty({1, placed_tokens() + grid_[0] * grid_[1], net.width}));
    if (distilled)
      tokens_.push_back(register_parameter("dist_token", at::empty({1, 1, net.width})));

    append_as<Sequential>("patch_embed")
        .append_as<Conv2d>(
            "proj", options.channels, net.width,
            ConvOptions{
                .kernel = net.patch, .stride = net.patch, .bias = true, .padding = Padding::kNone});
    append_as<Lambda>("tokens", [this](const at::Tensor& x) { return to_tokens(x); });
    const BlockOptions block{net.width, 4 * net.width, kVitEps,
                             net.flavor == Flavor::kDeit3 ? 1e-6 : 0};
    DropPathRates rates(options.drop_path, net.depth);
    auto& blocks = append_as<Stage>("blocks");
    for (int i = 0; i < net.depth; ++i)
      blocks.append<TransformerBlock>(block, std::make_shared<Attention>(net.width, net.heads),
                                      rates.next());
    // The norm acts on each token alone, so even timm's `norm` may wait until after the pool.
    append_as<Lambda>("pool", [this](const at::Tensor& x) { return pooled(x); });
    append_as<LayerNorm>(pool_ == GlobalPool::kToken ? "norm" : "fc_norm", net.width, kVitEps);
    append_as<Dropout>("head_drop", options.drop);
    for (const std::string& name : heads())
      heads_.push_back(add<Linear>(name, net.width, options.num_classes));
  }

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor features = Sequential::forward(input);
    const at::Tensor logits = heads_[0]->forward(features.select(1, 0));
    return heads_.size() == 1 ? logits : (logits + heads_[1]->forward(features.select(1, 1))) / 2;
  }

  void reset_parameters() override {
    for_each<Linear>([](const Linear& layer) { layer.reset_normal(0.02); });
    positions_.normal_(0, 0.02);
    for (size_t i = 0; i < tokens_.size(); ++i) tokens_[i].normal_(0, i == 0 ? 1e-6 : 0.02);
  }

  at::Tensor resize_positions(const std::string& name, const at::Tensor& tensor,
                              std::optional<Size> trained_size) const override {
    if (name != "pos_embed" || tensor.dim() != 3 || tensor.size(0) != 1 ||
        tensor.size(2) != net_.width)
      return tensor;
    const int64_t cells = tensor.size(1) - placed_tokens();
    if (!trained_size && cells == grid_[0] * grid_[1]) return tensor;
    const int64_t rows = trained_size ? trained_size->height / net_.patch
                                      : std::lround(std::sqrt(std::max<int64_t>(cells, 0)));
    const std::array trained{rows, trained_size ? trained_size->width / net_.patch : rows};
    if (trained == grid_ || cells < 1 || trained[0] * trained[1] != cells) return tensor;
    return at::cat({tensor.slice(1, 0, placed_tokens()),
                    resize_grid(tensor.slice(1, placed_tokens()), trained, grid_)},
                   1);
  }

 private:
  // How many tokens before the patches have a position embedding.
  int64_t placed_tokens() const {
    if (net_.flavor == Flavor::kDeit3) return 0;
    return net_.flavor == Flavor::kDistilled ? 2 : 1;
  }

  at::Tensor to_tokens(const at::Tensor& map) const {
    std::vector<at::Tensor> parts;
    parts.reserve(tokens_.size() + 1);
    for (const at::Tensor& token : tokens_)
      parts.push_back(token.expand({map.size(0), 1, net_.width}));
    const at::Tensor patches = channels_last(map).flatten(1, 2);
    parts.push_back(placed_tokens() == 0 ? patches + positions_ : patches);
    return placed_tokens() == 0 ? at::cat(parts, 1) : at::cat(parts, 1) + positions_;
  }

  // To [N, heads, C].
  at::Tensor pooled(const at::Tensor& x) const {
    if (pool_ == GlobalPool::kToken) return x.slice(1, 0, std::ssize(tokens_));
    const at::Tensor patches = x.slice(1, 1);
    if (pool_ == GlobalPool::kAvg) return patches.mean(1, /*keepdim=*/true);
    const at::Tensor highest = patches.amax(1, /*keepdim=*/true);
    return pool_ == GlobalPool::kMax ? highest
                                     : 0.5 * (highest + patches.mean(1, /*keepdim=*/true));
  }

  VitShape net_;
  GlobalPool pool_;
  std::array<int64_t, 2> grid_;
  std::vector<at::Tensor> tokens_;
  at::Tensor positions_;
  std::vector<std::shared_ptr<Linear>> heads_;
};

VitShape variant(VitShape net, int64_t patch, Flavor flavor = Flavor::kPlain) {
  net.patch = patch;
  net.flavor = flavor;
  return net;
}

}  // namespace

void add_vits(Registry& registry) {
  using enum GlobalPool;
  const auto add = registrar<Vit, VitShape>(registry, {.pools = {kToken, kAvg, kMax, kAvgMax}});
  const auto add_distilled = registrar<Vit, VitShape>(registry, {.pools = {kToken}});
  const VitShape tiny{192, 12, 3};
  const VitShape small{384, 12, 6};
  const VitShape base{768, 12, 12};
  const VitShape large{1024, 24, 16};
  const VitShape huge{1280, 32, 16};

  const auto google = [](const char* tag, int size) {
    return ModelDefaults{tag, size, size == 224 ? 0.9 : 1}.centered();
  };
  const char* augreg = "augreg_in21k_ft_in1k";
  for (const int size : {224, 384}) {
    const auto name = [&](const char* start) { return fmt::format("{}_{}", start, size); };
    add(name("vit_tiny_patch16"), tiny, google(augreg, size));
    add(name("vit_small_patch16"), small, google(augreg, size));
    add(name("vit_small_patch32"), variant(small, 32), google(augreg, size));
    add(name("vit_base_patch16"), base,
        google(size == 224 ? "augreg2_in21k_ft_in1k" : augreg, size));
    add(name("vit_base_patch32"), variant(base, 32), google(augreg, size));
    add(name("vit_large_patch16"), large, google(augreg, size));
    add(name("vit_large_patch32"), variant(large, 32),
        google(size == 224 ? "orig_in21k" : "orig_in21k_ft_in1k", size));

    const ModelDefaults facebook{"fb_in1k", size, size == 224 ? 0.9 : 1};
    add(name("deit_base_patch16"), base, facebook);
    add_distilled(name("deit_base_distilled_patch16"), variant(base, 16, Flavor::kDistilled),
                  facebook);
    add(name("deit3_small_patch16"), variant(small, 16, Flavor::kDeit3), facebook);
    add(name("deit3_base_patch16"), variant(base, 16, Flavor::kDeit3), facebook);
    add(name("deit3_large_patch16"), variant(large, 16, Flavor::kDeit3), facebook);
  }
  add("vit_small_patch8_224", variant(small, 8), {"dino", 224, 0.9});
  add("vit_base_patch8_224", variant(base, 8), google("augreg2_in21k_ft_in1k", 224));
  add("vit_huge_patch14_224", variant(huge, 14), google("orig_in21k", 224));

  const ModelDefaults facebook{"fb_in1k", 224, 0.9};
  add("deit_tiny_patch16_224", tiny, facebook);
  add("deit_small_patch16_224", small, facebook);
  add_distilled("deit_tiny_distilled_patch16_224", variant(tiny, 16, Flavor::kDistilled), facebook);
  add_distilled("deit_small_distilled_patch16_224", variant(small, 16, Flavor::kDistilled),
                facebook);
  add("deit3_huge_patch14_224", variant(huge, 14, Flavor::kDeit3), facebook);
}

}  // namespace trainer
