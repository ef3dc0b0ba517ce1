#pragma once

#include "trainer/models/registry.h"

// The stem, stages, shortcuts and head that ResNet and CoTNet share.

namespace trainer::resnet {

/// One block's place in the network.
struct BlockPlan {
  int stage;
  int index;  ///< The position within the stage
  int64_t inputs;
  int64_t planes;
  int64_t outputs;
  int64_t stride;
  double drop_block;
  int64_t drop_block_side;

  /// Appends DropBlock, if this block has it.
  void append_drop_block(Sequential& branch, const std::string& name) const;
};

/// Appends the layers of a block's residual branch.
using Branch = std::function<void(Sequential&, const BlockPlan&)>;

enum class Stem : uint8_t {
  kClassic,   ///< A 7x7 convolution and a max-pool
  kDeep,      ///< ResNet-D: three 3x3 convolutions instead, and shortcuts that average
  kUnpooled,  ///< kDeep without the max-pool; the first stage strides instead
  kSmall,     ///< One 3x3 convolution that keeps the resolution
};

struct Architecture {
  Branch branch;
  /// The ratio of a block's output channels to its planes.
  int64_t expansion;
  std::vector<int> depths;
  Stem stem = Stem::kClassic;
  int64_t stem_width = 64;
  /// The planes of the first stage; each later stage doubles them.
  int64_t planes = 64;
};

class Network : public Classifier {
 public:
  Network(Architecture net, const ModelOptions& options);
  void reset_parameters() override;

 private:
  void append_stem(const Architecture& net, int64_t channels);
};

}  // namespace trainer::resnet
