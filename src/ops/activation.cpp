#include "trainer/ops/activation.h"

namespace trainer {

// An activation runs in place only if its backward pass needs no copy of the input.
at::Tensor activate(at::Tensor input, Activation activation) {
  switch (activation) {
    case Activation::kNone: break;
    case Activation::kRelu: return input.relu_();
    case Activation::kRelu6: return at::relu6(input);
    case Activation::kSilu: return at::silu(input);
    case Activation::kHardSwish: return at::hardswish(input);
    case Activation::kGelu: return at::gelu(input);
    case Activation::kSigmoid: return input.sigmoid_();
    case Activation::kHardSigmoid: return at::hardsigmoid(input);
  }
  return input;
}

}  // namespace trainer
