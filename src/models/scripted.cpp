#include "trainer/models/scripted.h"

#include <torch/csrc/jit/passes/autocast.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

// Lists the tensors of a scripted module under the same names, so that all code that works on
// names, parameters and buffers works on them too.
void mirror(const torch::jit::Module& source, torch::nn::Module& target,
            std::set<const void*>& seen) {
  const auto is_new = [&](const at::Tensor& tensor) {
    return seen.insert(tensor.unsafeGetTensorImpl()).second;
  };
  for (const auto& [name, tensor] : source.named_parameters(/*recurse=*/false)) {
    if (tensor.scalar_type() != at::kFloat)
      throw InputError("its parameter {} is not float32; script model.float()", name);
    if (is_new(tensor))
      target.register_parameter(name, tensor, tensor.requires_grad())
          .set_data(tensor.detach().contiguous());
  }
  for (const auto& [name, tensor] : source.named_buffers(/*recurse=*/false)) {
    // Others are constants, such as masks.
    const bool may_learn = tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kLong;
    if (may_learn && is_new(tensor))
      target.register_buffer(name, tensor).set_data(tensor.contiguous());
  }
  for (const auto& [name, child] : source.named_children()) {
    mirror(child, *target.register_module(name, std::make_shared<torch::nn::Module>()), seen);
  }
}

Conventions conventions_of(const torch::jit::Module& script) {
  std::string last;
  for (const auto& parameter : script.named_parameters()) last = parameter.name;
  if (last.empty()) throw InputError("it has no parameters; script the model without freezing it");
  return {.heads = {last.substr(0, last.rfind('.'))},
          .undecayed = {"*pos_embed", "*_token", "*relative_position_bias_table"}};
}

class Scripted : public Classifier {
 public:
  explicit Scripted(const torch::jit::Module& script)
      : Classifier(conventions_of(script)), script_(script) {
    std::set<const void*> seen;
    mirror(script, *this, seen);
    script_.train();
  }

  at::Tensor forward(const at::Tensor& input) override {
    // The optimiser rewrites the graph after a few runs, and a resumed run would round differently.
    const torch::jit::GraphOptimizerEnabledGuard unoptimized(false);
    const c10::IValue output = script_.forward({input});
    if (!output.isTensor())
      throw InputError("its forward returns {}, not logits", output.tagKind());
    return output.toTensor();
  }

  void initialize(int64_t /*seed*/) override {}

  void place(at::Device device, at::MemoryFormat format) override {
    script_.to(device);
    Classifier::place(device, format);
  }

  void train(bool on) override {
    Classifier::train(on);
    script_.train(on);
    for (torch::jit::Module module : script_.modules()) {
      if (!module.hasattr("running_mean") || !module.hasattr("weight")) continue;
      const c10::IValue weight = module.attr("weight");
      if (weight.isTensor() && !weight.toTensor().requires_grad()) module.eval();
    }
  }

 private:
  torch::jit::Module script_;
};

}  // namespace

std::shared_ptr<Classifier> load_scripted_model(const fs::path& file) {
  const MappedFile readable(file);     // explains a missing file better
  torch::jit::setAutocastMode(false);  // each operator then follows autocast by itself
  try {
    return std::make_shared<Scripted>(torch::jit::load(file, at::kCPU));
  } catch (const std::exception& error) {
    throw InputError("{} is not a model saved by torch.jit.script(model).save(): {}", file,
                     to_valid_utf8(first_line(trim(error.what()))));
  }
}

}  // namespace trainer
