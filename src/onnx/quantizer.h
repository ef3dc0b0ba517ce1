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
  /// What the inputs left in each channel of a tensor.
  struct Channels {
    /// The least and the greatest values, as [inputs, channels].
    at::Tensor lows;
    at::Tensor highs;
    at::Tensor means;

    at::Tensor magnitudes() const { return at::maximum(-lows, highs).amax(0); }
  };
  /// A tensor's uint8 levels.
  struct Levels {
    static Levels between(double low, double high);
    /// For a map whose channels are first divided by `divisors`.
    static Levels of(const Channels& map, const at::Tensor& divisors = at::ones(1));
    Value round(const Value& x) const;

    double scale;
    double zero;
  };

  void measure(const Graph& graph, const Value& images, const at::Tensor& inputs);
  /// The node that alone takes this value, or null.
  const Node* only_taker(const std::string& name) const;
  /// The value after any ReLU or Clip that alone takes this one, which rounding then replaces.
  std::string after_clipping(const std::string& name) const;
  std::map<std::string, Levels> rounded_results(const std::set<std::string>& chosen) const;
  /// `given` are the levels of an input that is already rounded, or null.
  Value convolution(Graph& graph, const Node& one, const Levels* given) const;
  Value product(Graph& graph, const Node& one) const;

  std::vector<Node> nodes_;
  std::vector<std::string> layers_;
  std::map<std::string, std::vector<size_t>> takers_;
  /// Of the maps around convolutions, and of the inputs of linear layers.
  std::map<std::string, Channels> maps_;
  std::map<std::string, Channels> vectors_;
};

}  // namespace trainer::onnx
