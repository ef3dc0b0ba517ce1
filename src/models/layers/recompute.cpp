#include "trainer/models/layers/recompute.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "device/device.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct FirstRun : torch::CustomClassHolder {
  std::shared_ptr<Layer> block;
  at::Tensor random_state;
  std::optional<at::ScalarType> autocast_dtype;
};

variable_list trainable_parameters(const Layer& block) {
  variable_list parameters = block.parameters();
  std::erase_if(parameters, [](const at::Tensor& parameter) { return !parameter.requires_grad(); });
  return parameters;
}

// The parameters are inputs, so that their gradients arrive once and by the usual way, which
// DataParallel relies on.
struct Recompute : torch::autograd::Function<Recompute> {
  static at::Tensor forward(AutogradContext* context, const std::shared_ptr<Layer>& block,
                            const at::Tensor& input, at::TensorList /*parameters*/) {
    const auto first = c10::make_intrusive<FirstRun>();
    first->block = block;
    first->random_state = random_state(input.device());
    first->autocast_dtype = Autocast::current(input.device());
    context->saved_data["first"] = c10::IValue::make_capsule(first);
    context->save_for_backward({input});
    return block->forward(input);
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const auto first =
        c10::static_intrusive_pointer_cast<FirstRun>(context->saved_data["first"].toCapsule());
    const bool input_needs_grad = context->needs_input_grad(0);
    const at::Tensor input =
        context->get_saved_variables()[0].detach().requires_grad_(input_needs_grad);
    const variable_list buffers = first->block->buffers();
    variable_list buffers_before;
    for (const at::Tensor& buffer : buffers) buffers_before.push_back(buffer.clone());

    set_random_state(input.device(), first->random_state);
    const at::Tensor output = [&] {
      const at::AutoGradMode with_grad(true);
      const Autocast autocast(input.device(), first->autocast_dtype);
      return first->block->forward(input);
    }();
    variable_list sources = trainable_parameters(*first->block);
    if (input_needs_grad) sources.insert(sources.begin(), input);
    variable_list gradients = torch::autograd::grad({output}, sources, upstream);

    for (size_t i = 0; i < buffers.size(); ++i) buffers[i].copy_(buffers_before[i]);
    gradients.insert(gradients.begin(), input_needs_grad ? 1 : 2, at::Tensor());
    return gradients;
  }
};

}  // namespace

at::Tensor forward_and_recompute(const std::shared_ptr<Layer>& block, const at::Tensor& input) {
  return Recompute::apply(block, input, at::TensorList(trainable_parameters(*block)));
}

}  // namespace trainer
