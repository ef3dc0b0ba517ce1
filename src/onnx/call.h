#pragma once

#include <array>

#include "onnx/graph.h"
#include "onnx/tape.h"

namespace trainer::onnx {

/// One function, recorded at two batch sizes. What differs between them follows the batch.
struct Recordings {
  static constexpr std::array<int64_t, 2> kBatches{2, 3};

  std::array<Tape, 2> tapes;
  Value images;
  /// For each slot, whether the graph must compute it, and its value in the graph.
  std::vector<bool> varies{};
  std::map<size_t, Value> values{};
  /// The weights' names, keyed by the address of their TensorImpl.
  std::map<const void*, std::string> names{};
};

/// One step, as the writer of its nodes sees it. Arguments have the names of the operator's schema.
class Call {
 public:
  Call(Recordings& recordings, size_t step) : recordings_(recordings), step_(step) {}

  Graph& graph() const { return *recordings_.images.graph; }
  /// Returns false for an argument that is None, or that this overload lacks.
  bool has(const std::string& name) const;
  /// Returns a tensor or scalar argument as a graph value, cast to the result's type.
  Value value(const std::string& name) const;
  std::vector<Value> values(const std::string& name) const;
  /// Returns a tensor argument if it is constant, and else an undefined tensor.
  at::Tensor constant(const std::string& name) const;
  /// Permutes a tensor argument. A constant is permuted here rather than by a node.
  Value transposed(const std::string& name, const Integers& order) const;

  /// These read non-tensor arguments, and throw InputError if one depends on the batch size.
  c10::IValue plain(const std::string& name) const;
  int64_t integer(const std::string& name) const { return plain(name).toInt(); }
  double number(const std::string& name) const { return plain(name).toScalar().toDouble(); }
  bool flag(const std::string& name) const { return has(name) && plain(name).toBool(); }
  /// Reads a list of integers. A single number is repeated `count` times.
  Integers integers(const std::string& name, size_t count = 1) const;
  /// Turns a negative `dim` into an axis counted from the front of the argument "self".
  int64_t axis(int64_t dim) const;

  at::ScalarType type(const std::string& name) const;
  /// Returns a tensor argument's shape, with -1 for sizes that depend on the batch size.
  Integers sizes(const std::string& name) const;
  Integers result_sizes(size_t index = 0) const;
  /// Returns the result's shape as a graph value that holds for any batch size.
  Value result_shape() const;
  /// Whether the result's first size is the batch size.
  bool is_of_the_batch() const;
  /// Zeros of the shape [N, 1, 1, ...].
  Value zero_for_each_image(size_t rank) const;
  Value counts(const std::string& name) const;

  /// Throws InputError unless the operator was used in a way that can be written.
  void require(bool condition, std::string_view otherwise) const;

 private:
  const Tape::Step& step(size_t tape) const { return recordings_.tapes.at(tape).steps[step_]; }
  const Tape::Slot& slot(size_t tape, size_t index) const;
  Value value_in(size_t index) const;
  Integers sizes_in(size_t index) const;
  Value extrapolate(const Integers& first, const Integers& second) const;

  Recordings& recordings_;
  size_t step_;
};

/// Adds an operator's nodes, and returns its results, or the first few.
using Writer = std::function<std::vector<Value>(const Call&)>;
using Writers = std::map<std::string, Writer>;

/// Each returns its writers, keyed by the operators' names.
Writers shape_writers();
Writers math_writers();
Writers layer_writers();

}  // namespace trainer::onnx
