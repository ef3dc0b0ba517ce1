#include "onnx/folding.h"

namespace trainer::onnx {

void fold_batch_norms(Graph& graph) {
  std::map<std::string, Node> convolutions;
  graph.rewrite([&](const Node& one) -> std::optional<Value> {
    const auto is_constant = [&](const Value& value) { return graph.tensor_of(value).defined(); };
    const bool has_weights = std::ranges::all_of(std::span(one.inputs).subspan(1), is_constant);
    if (one.op == "Conv" && has_weights) convolutions[one.result] = one;
    const auto before = convolutions.find(one.inputs[0].name);
    if (one.op != "BatchNormalization" || !has_weights || before == convolutions.end())
      return std::nullopt;

    const Node& conv = before->second;
    const auto of_norm = [&](size_t i) { return graph.tensor_of(one.inputs[i]).to(at::kDouble); };
    const at::Tensor scale =
        of_norm(1) / (of_norm(4) + std::get<float>(one.attributes.at("epsilon"))).sqrt();
    const at::Tensor centred =
        conv.inputs.size() > 2 ? graph.tensor_of(conv.inputs[2]) - of_norm(3) : -of_norm(3);
    const at::Tensor weight =
        (graph.tensor_of(conv.inputs[1]).movedim(0, -1) * scale).movedim(-1, 0);
    return node(
        "Conv",
        {conv.inputs[0], graph.constant(weight.to(at::kFloat), conv.inputs[1].name + ".folded"),
         graph.constant((centred * scale + of_norm(2)).to(at::kFloat))},
        conv.attributes);
  });
}

}  // namespace trainer::onnx
