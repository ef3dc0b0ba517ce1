#pragma once

#include <set>

#include "onnx/graph.h"

namespace trainer::onnx {

/// Turns a graph's convolutions and linear layers into int8, as pairs of QuantizeLinear and
/// DequantizeLinear that a runtime fuses with them.
class Quantizer {
 public:
  /// Measures the activations between `images` and `logits` for these inputs, [N, ...].
  Quantizer(const Graph& graph, const Value& images, const Value& logits, const at::Tensor& inputs);

  /// The results of the nodes that it can quantise, in order.
  const std::vector<std::string>& layers() const { return layers_; }
  /// Quantises these layers in `graph`, which must hold what the measured one did.
  void apply(Graph& graph, const std::set<std::string>& chosen) const;

 private:
  /// The least and the greatest value: of a linear layer's input by channel, and else of all.
  struct Range {
    at::Tensor low;
    at::Tensor high;
  };

  void measure(const Graph& graph, const Value& images, const at::Tensor& inputs);
  /// The value after any ReLU or Clip that alone takes this one, which rounding then replaces.
  std::string after_clipping(const std::string& name) const;
  std::map<std::string, Range> rounded_results(const std::set<std::string>& chosen) const;
  static Value convolution(Graph& graph, const Node& one, const Range& range, bool is_rounded);
  Value product(Graph& graph, const Node& one) const;

  std::vector<Node> nodes_;
  std::vector<std::string> layers_;
  std::map<std::string, std::vector<size_t>> takers_;
  std::map<std::string, Range> ranges_;
};

}  // namespace trainer::onnx
