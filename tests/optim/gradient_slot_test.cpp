#include "ops/gradient_slot.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "support/support.h"

namespace trainer::test {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The sum of the weight times a number, with its gradient written as a kernel would.
struct ScaledSum : torch::autograd::Function<ScaledSum> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& weight, double factor) {
    context->save_for_backward({weight});
    context->saved_data["factor"] = factor;
    return weight.sum() * factor;
  }
  static variable_list backward(AutogradContext* context, const variable_list& /*upstream*/) {
    const at::Tensor slot = gradient_slot(context->get_saved_variables()[0]);
    return {slot.fill_(context->saved_data["factor"].toDouble()), {}};
  }
};

struct GradientSlot : testing::Test {
  at::Tensor loss(double factor) const { return ScaledSum::apply(weight, factor); }
  bool holds(const at::Tensor& gradient, double value) const {
    return gradient.strides() == weight.strides() && gradient.equal(at::full_like(weight, value));
  }

  at::Tensor weight =
      at::zeros({4, 3, 2, 2}).contiguous(at::MemoryFormat::ChannelsLast).requires_grad_();
  std::optional<GradientSlots> slots{std::in_place, weight};
  const void* place = gradient_slot(weight).data_ptr();
};

TEST_F(GradientSlot, AutogradAdoptsItInEveryStepAndAccumulatesIntoIt) {
  for (int step = 0; step < 2; ++step) {
    loss(2).backward();
    loss(3).backward();
    EXPECT_EQ(weight.grad().data_ptr(), place);
    EXPECT_TRUE(holds(weight.grad(), 5));
    weight.mutable_grad().reset();
  }
}

TEST_F(GradientSlot, ASharedWeightGetsTheSumOfItsUses) {
  (loss(2) + loss(3) + weight.sum()).backward();
  EXPECT_TRUE(holds(weight.grad(), 6));
}

TEST_F(GradientSlot, IsNotLentWhileAnEarlierGradientLives) {
  // Activation checkpointing takes its gradients this way.
  const at::Tensor kept = torch::autograd::grad({loss(2)}, {weight})[0];
  EXPECT_EQ(kept.data_ptr(), place);
  loss(3).backward();
  EXPECT_TRUE(holds(kept, 2));
  EXPECT_TRUE(holds(weight.grad(), 3));
}

TEST_F(GradientSlot, OutlivesItsOwnerAndIsPlainMemoryWithoutOne) {
  loss(2).backward();
  slots.reset();
  loss(3).backward();
  EXPECT_TRUE(holds(weight.grad(), 5));
  EXPECT_EQ(gradient_slot(weight.to(at::kBFloat16)).scalar_type(), at::kFloat);
}

}  // namespace
}  // namespace trainer::test
