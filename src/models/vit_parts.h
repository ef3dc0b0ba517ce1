#pragma once

#include "models/arguments.h"
#include "trainer/models/layers/transformer.h"

// What the kinds of ViT are made of.

namespace trainer::vit {

enum class MlpKind : uint8_t {
  kGelu,
  kTanhGelu,
  kQuickGelu,     ///< CLIP's
  kPackedSwiGlu,  ///< One layer makes the gates and the values
  kSplitSwiGlu,
};

/// The patches and the blocks.
struct Encoder {
  int64_t width;
  int depth;
  int64_t heads;
  int64_t patch = 16;
  double mlp_ratio = 4;
  MlpKind mlp = MlpKind::kGelu;
  double eps = 1e-6;
  /// The initial value; 0 for none.
  double layer_scale = 0;

  /// Throws InputError.
  Encoder with(const Arguments& given) const;
  BlockOptions block() const;
};

/// Those that Encoder::with() takes, and `more`.
std::vector<std::string> argument_names(std::vector<std::string> more);

/// SigLIP's pool: one learnt query attends to all tokens. From [N, tokens, C] to [N, 1, C].
class AttentionPool : public Layer {
 public:
  explicit AttentionPool(const Encoder& net);
  at::Tensor forward(const at::Tensor& input) override;
  void reset_parameters() override;

 private:
  int64_t heads_;
  at::Tensor latent_;
  std::shared_ptr<Linear> query_;
  std::shared_ptr<Linear> keys_and_values_;
  std::shared_ptr<Linear> proj_;
  std::shared_ptr<LayerNorm> norm_;
  std::shared_ptr<Layer> mlp_;
};

/// DINOv3's positions, which turn each patch's queries and keys by its place in the grid.
class Rotation {
 public:
  Rotation(std::array<int64_t, 2> grid, int64_t leading_tokens, int64_t head_width);
  void place(at::Device device) { table_ = table_.to(device); }
  at::Tensor operator()(const at::Tensor& qkv) const;

 private:
  /// [2, tokens, 3, 1, head_width]: the cosines and the signed sines.
  at::Tensor table_;
};

}  // namespace trainer::vit
