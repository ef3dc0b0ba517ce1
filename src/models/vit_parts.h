#pragma once

#include "models/arguments.h"
#include "trainer/models/layers/transformer.h"

// The parts that the ViT variants are built from.

namespace trainer::vit {

enum class MlpKind : uint8_t {
  kGelu,
  kTanhGelu,
  kQuickGelu,     ///< CLIP's sigmoid approximation of GELU
  kPackedSwiGlu,  ///< One layer makes the gates and the values
  kSplitSwiGlu,
};

/// The hyperparameters of the patch embedding and the transformer blocks.
struct Encoder {
  int64_t width;
  int depth;
  int64_t heads;
  int64_t patch = 16;
  double mlp_ratio = 4;
  MlpKind mlp = MlpKind::kGelu;
  double eps = 1e-6;
  /// LayerScale's initial value; 0 for no LayerScale.
  double layer_scale = 0;

  /// Returns a copy with the given arguments applied. Throws InputError for a bad value.
  Encoder with(const Arguments& given) const;
  BlockOptions block() const;
};

/// Lists the argument names that Encoder::with() takes, together with `more`.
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

/// DINOv3's rotary position embedding, which rotates queries and keys by their patch's place.
class RotaryEmbedding {
 public:
  RotaryEmbedding(std::array<int64_t, 2> grid, int64_t leading_tokens, int64_t head_width);
  void place(at::Device device) { table_ = table_.to(device); }
  at::Tensor operator()(const at::Tensor& qkv) const;

 private:
  /// [2, tokens, 3, 1, head_width]: the cosines and the signed sines.
  at::Tensor table_;
};

}  // namespace trainer::vit
