#pragma once

#include "models/vit_parts.h"
#include "trainer/models/registry.h"

// The vision transformer, with all that its published kinds differ in.

namespace trainer::vit {

enum class Positions : uint8_t {
  kAllTokens,
  kPatches,  ///< Only the patches get a position embedding
  kRotary,   ///< DINOv3's RoPE, which also implies its LayerScale names and initialisation
};

struct Architecture {
  Encoder encoder;
  bool class_token = true;
  /// A second token and head, whose logits are averaged with the first's.
  bool distilled = false;
  int64_t registers = 0;
  Positions positions = Positions::kAllTokens;
  /// CLIP's norm before the blocks, which takes the place of the patches' bias.
  bool pre_norm = false;
  AttentionOptions attention{};
  bool final_norm = true;
  /// Whether the final norm comes after a pool over the patches, rather than before.
  bool norm_after_pool = true;
  /// Whether positions are resized with antialiasing, as in timm.
  bool antialias = true;
};

class Network : public Classifier {
 public:
  Network(const Architecture& net, const ModelOptions& options);

  static Abilities abilities(std::vector<GlobalPool> pools);

  at::Tensor forward(const at::Tensor& input) override;
  HeadOutputs run_head(const at::Tensor& features) override;
  at::Tensor finish_features(const at::Tensor& tokens) const override;
  int64_t plain_width(int64_t width) const override;
  void reset_parameters() override;
  void place(at::Device device, at::MemoryFormat format) override;
  at::Tensor resize_positions(const std::string& name, const at::Tensor& tensor,
                              std::optional<Size> trained_size) const override;

 private:
  void register_tokens();
  void append_blocks(double drop_path);
  void append_pool_and_norm();
  /// How many vectors the pool joins.
  int64_t pooled_parts() const;
  int64_t leading_tokens() const;
  /// Counts the leading tokens that have a position embedding.
  int64_t placed_tokens() const;
  at::Tensor to_tokens(const at::Tensor& map) const;
  /// Pools the tokens to [N, heads, C], with one vector for each classifier head.
  at::Tensor pooled(const at::Tensor& x) const;

  /// Maps [N, heads, C] to the mean of the classifier heads' logits.
  at::Tensor classify(const at::Tensor& vectors) const;

  Architecture net_;
  GlobalPool pool_;
  std::array<int64_t, 2> grid_;
  std::vector<at::Tensor> tokens_;
  at::Tensor positions_;
  std::shared_ptr<RotaryEmbedding> rotation_;
  /// The norm before the pool, if there is one.
  std::shared_ptr<LayerNorm> norm_;
  std::vector<std::shared_ptr<Linear>> heads_;
};

}  // namespace trainer::vit
