#pragma once

#include <map>
#include <set>

#include "trainer/config/choices.h"
#include "trainer/device/state_dict.h"
#include "trainer/media/image.h"
#include "trainer/models/layers/batch_norm.h"
#include "trainer/models/layers/layer.h"

namespace trainer {

/// What a family's names mean. The lists hold patterns, as for matches().
struct Conventions {
  /// The layers whose outputs are the classes. Empty: the last child.
  std::vector<std::string> heads{};
  /// Parameters that get no weight decay although they are no vectors.
  std::vector<std::string> undecayed{};
  /// Layers after the last block that learn at its rate, rather than at the head's.
  std::vector<std::string> with_last_block{};
  /// Tensors that other programs save and that play no part.
  std::vector<std::string> obsolete{};
  /// Tensors that files from pre-training lack, and that then start anew.
  std::vector<std::string> optional{};
  /// A part of a name in other programs' files, and what the model may call it instead.
  std::vector<std::pair<std::string, std::string>> renamed{};
};

/// A whole model: images in, logits out.
class Classifier : public Sequential {
 public:
  const Conventions& conventions() const { return conventions_; }
  std::vector<std::string> heads() const;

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

  /// The live parameters and buffers, with Python's names and order.
  StateDict state_dict() const;
  StateDict trainable() const;
  /// The names of the tensors that training leaves as they are.
  std::set<std::string> frozen() const;
  /// For each parameter, how many steps of layer-wise decay lie between it and the head.
  std::map<std::string, int> distances_from_head() const;
  int64_t count_parameters() const;

 protected:
  explicit Classifier(Conventions conventions = {}) : conventions_(std::move(conventions)) {}

 private:
  Conventions conventions_;
};

}  // namespace trainer
