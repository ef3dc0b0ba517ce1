#include "models/scripted.h"

#include <spdlog/spdlog.h>
#include <torch/csrc/jit/passes/autocast.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "core/error.h"
#include "core/text.h"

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

// CUDA's gradient of such a pool ignores the padding on channels-last maps.
bool may_pad_an_average_pool(torch::jit::Block& block) {
  return std::any_of(block.nodes().begin(), block.nodes().end(), [](torch::jit::Node* node) {
    if (node->kind() != c10::aten::avg_pool2d) {
      return std::ranges::any_of(
          node->blocks(), [](torch::jit::Block* inner) { return may_pad_an_average_pool(*inner); });
    }
    const auto padding = torch::jit::toIValue(node->namedInput("padding"));
    return !padding ||
           std::ranges::any_of(padding->toIntVector(), [](int64_t side) { return side > 0; });
  });
}

bool suits_channels_last_on_a_gpu(const torch::jit::Module& script) {
  std::shared_ptr<torch::jit::Graph> graph = script.get_method("forward").graph()->copy();
  torch::jit::Inline(*graph);
  torch::jit::ConstantPropagation(graph);
  return !may_pad_an_average_pool(*graph->block());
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
    const c10::IValue output = script_.forward({keeps_plain_layout_ ? input.contiguous() : input});
    if (!output.isTensor())
      throw InputError("its forward returns {}, not logits", output.tagKind());
    return output.toTensor();
  }

  void initialize(int64_t /*seed*/) override {}

  void place(at::Device device, at::MemoryFormat format) override {
    keeps_plain_layout_ = !device.is_cpu() && format == at::MemoryFormat::ChannelsLast &&
                          !suits_channels_last_on_a_gpu(script_);
    if (keeps_plain_layout_)
      spdlog::info(
          "The script's maps are not channels-last, as CUDA gets the gradient of its padded "
          "average pool wrong there");
    script_.to(device);
    Classifier::place(device, keeps_plain_layout_ ? at::MemoryFormat::Contiguous : format);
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
  bool keeps_plain_layout_ = false;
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
