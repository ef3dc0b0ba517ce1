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
  /// By slot: whether the graph must compute it, and then what it is there.
  std::vector<bool> varies{};
  std::map<size_t, Value> values{};
  /// Of the weights.
  std::map<const void*, std::string> names{};
};

/// One step, as the writer of its nodes sees it. Arguments have the names of the operator's schema.
class Call {
 public:
  Call(Recordings& recordings, size_t step) : recordings_(recordings), step_(step) {}

  Graph& graph() const { return *recordings_.images.graph; }
  /// False for None, and for an argument that this overload lacks.
  bool has(const std::string& name) const;
  /// A tensor or a number, in the result's type.
  Value value(const std::string& name) const;
  std::vector<Value> values(const std::string& name) const;
  /// A tensor that does not vary, or an undefined one.
  at::Tensor constant(const std::string& name) const;
  /// With its dimensions in another order, and a constant right away.
  Value transposed(const std::string& name, const Integers& order) const;

  /// These refuse an argument that follows the batch.
  c10::IValue plain(const std::string& name) const;
  int64_t integer(const std::string& name) const { return plain(name).toInt(); }
  double number(const std::string& name) const { return plain(name).toScalar().toDouble(); }
  bool flag(const std::string& name) const { return has(name) && plain(name).toBool(); }
  /// One number stands for `count` equal ones.
  Integers integers(const std::string& name, size_t count = 1) const;
  /// Counted from the front, in a tensor of the rank of "self".
  int64_t axis(int64_t dim) const;

  at::ScalarType type(const std::string& name) const;
  /// With -1 for what follows the batch.
  Integers sizes(const std::string& name) const;
  Integers result_sizes(size_t index = 0) const;
  size_t result_count() const { return step(0).results.size(); }
  /// In the graph, for any batch.
  Value result_shape() const;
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

/// By the operators' names.
Writers shape_writers();
Writers math_writers();
Writers layer_writers();

}  // namespace trainer::onnx
