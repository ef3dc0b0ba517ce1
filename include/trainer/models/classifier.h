#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "trainer/config/choices.h"
#include "trainer/device/state_dict.h"
#include "trainer/media/image.h"
#include "trainer/models/layers/batch_norm.h"
#include "trainer/models/layers/layer.h"

namespace trainer {

class ProbeBlend;

/// How a family's tensor names are treated. The lists hold patterns, as for matches().
struct Conventions {
  /// The layers that output the logits. If empty, the last child does.
  std::vector<std::string> heads{};
  /// Parameters that get no weight decay although they have more than one dimension.
  std::vector<std::string> undecayed{};
  /// Layers after the last block that learn at its rate, rather than at the head's.
  std::vector<std::string> with_last_block{};
  /// Tensors in other programs' files that are ignored on loading.
  std::vector<std::string> obsolete{};
  /// Tensors that files from pre-training lack, and that then start anew.
  std::vector<std::string> optional{};
  /// A part of a name in other programs' files, and what the model may call it instead.
  std::vector<std::pair<std::string, std::string>> renamed{};
};

struct HeadOutputs {
  /// What the last linear layer took, one vector for each sample. Undefined if there is no such
  /// layer.
  at::Tensor pre_logits;
  at::Tensor logits;
};

struct StageOutputs {
  at::Tensor features;
  /// The output of each Stage, in order.
  std::vector<at::Tensor> stages;
  /// If defined, it says more than the last stage's output, at the same stride.
  at::Tensor last_map{};
};

/// A whole model: images in, logits out. As in timm, forward() is forward_head() of
/// forward_features(). A model that overrides forward() must override run_backbone() and run_head()
/// to have features.
class Classifier : public Sequential {
 public:
  const Conventions& conventions() const { return conventions_; }
  std::vector<std::string> heads() const;

  /// The map or the tokens before the global pool. Throws InputError if the model has no features.
  at::Tensor forward_features(const at::Tensor& images);
  /// As forward_features(), and adds the output of each block of each Stage to `blocks`, in order.
  at::Tensor forward_intermediates(const at::Tensor& images, std::vector<BlockOutput>& blocks);
  /// As forward_features(), with the maps that feature distillation compares.
  virtual StageOutputs forward_stages(const at::Tensor& images);
  /// Maps features to logits, or with `pre_logits` to the input of the last linear layer.
  at::Tensor forward_head(const at::Tensor& features, bool pre_logits = false);
  /// Computes the pre-logits and the logits in one pass.
  virtual HeadOutputs run_head(const at::Tensor& features);
  /// The layers before the head, with a Stage's blocks and a plain container's layers in its place.
  std::vector<std::shared_ptr<Layer>> backbone_layers() const;
  /// Makes features of the last backbone layer's output, as a final norm does.
  virtual at::Tensor finish_features(const at::Tensor& output) const { return output; }

  /// How many of the `width` pre-logits, from the first on, say how alike two pictures are.
  virtual int64_t plain_width(int64_t width) const { return width; }

  /// Unless the model has said where its head begins, runs it on one input of this shape, both
  /// whole and in its two parts. If the results differ, it has no features from then on.
  void check_features(at::IntArrayRef sample);

  /// Draws all weights on the CPU, so that a seed gives the same ones on every device.
  virtual void initialize(int64_t seed);
  /// Moves the weights to `device`, and lays those of convolutions out in `format`.
  virtual void place(at::Device device, at::MemoryFormat format);
  /// Fits a tensor of position embeddings, which was trained on inputs of `trained_size` if that
  /// is known, to this model's input. Returns any other tensor as it is.
  virtual at::Tensor resize_positions(const std::string& name, const at::Tensor& tensor,
                                      std::optional<Size> trained_size) const;

  void override_batch_norms(const BatchNormOverrides& overrides) const;
  /// Stops training the parameters that match a pattern, unless a later one that starts with '!'
  /// matches too. Throws InputError if a pattern matches none, or if none is left to train.
  void freeze(const std::vector<std::string>& patterns) const;

  /// Stops training all that comes before the last `count` blocks. Throws InputError without
  /// blocks.
  void freeze_before_last_blocks(int count) const;

  /// The live parameters and buffers, with Python's names and order.
  StateDict state_dict() const;
  StateDict trainable() const;
  /// The names of the tensors that training leaves as they are.
  std::set<std::string> frozen() const;
  /// For each parameter, how many steps of layer-wise decay lie between it and the head.
  std::map<std::string, int> distances_from_head() const;
  int64_t count_parameters() const;

  /// The probe that a fine-tuned model's answers are blended with, if any. It is no part of
  /// forward() or state_dict().
  std::shared_ptr<ProbeBlend> blend;

 protected:
  explicit Classifier(Conventions conventions = {}) : conventions_(std::move(conventions)) {}

  /// The layers that are appended from now on are the head. By default it starts at the last layer
  /// with weights.
  void begin_head() { head_start_ = layers().size(); }
  /// Computes the features, and appends each block's output to `blocks` unless that is null.
  virtual at::Tensor run_backbone(const at::Tensor& images, std::vector<BlockOutput>* blocks);
  std::span<const std::shared_ptr<Layer>> head_layers() const;
  /// Picks the last block of each Stage.
  std::vector<at::Tensor> stage_ends(const std::vector<BlockOutput>& blocks) const;

 private:
  void require_features() const;

  Conventions conventions_;
  std::optional<size_t> head_start_;
  bool has_features_ = true;
};

}  // namespace trainer
