#pragma once

#include "models/mobile_plan.h"
#include "trainer/models/layers/conv.h"
#include "trainer/models/registry.h"

// The stem, blocks and head that the EfficientNets and MobileNets share.

namespace trainer::mobile {

struct Architecture {
  Stages stages;
  int64_t stem;
  int64_t features;
  Activation activation;
  /// MobileNetV3 ends its blocks with a convolution to this width, and pools before its features.
  int64_t v3_width = 0;
  /// Whether to use TensorFlow's padding and BatchNorm epsilon.
  bool tf = false;
  /// MobileNetV4 also pools before its features, and normalises them.
  bool v4 = false;

  bool v3() const { return v3_width > 0; }
  Padding padding() const { return tf ? Padding::kSame : Padding::kHalf; }
};

class Network : public Classifier {
 public:
  Network(const Architecture& net, const ModelOptions& options);
  void reset_parameters() override;
  /// An EfficientNet's last map is its head convolution's, before the activation.
  StageOutputs forward_stages(const at::Tensor& images) override;

 private:
  /// The norm that ends the backbone; null if the pool comes before it.
  BatchNorm* last_norm_ = nullptr;
};

}  // namespace trainer::mobile
