#pragma once

#include <ATen/ATen.h>

#include <functional>
#include <map>

namespace trainer::onnx {

/// A function of one batch of images.
using Forward = std::function<std::vector<at::Tensor>(const at::Tensor& images)>;

/// The operators that one call of a function ran.
struct Tape {
  /// A tensor, between one change of it and the next.
  struct Slot {
    std::vector<int64_t> sizes;
    at::ScalarType type;
    /// The tensor's value, defined only if it does not depend on the images.
    at::Tensor constant;
    int64_t version;
  };

  struct Argument {
    /// The slots of an argument that is a tensor or a list of tensors.
    std::vector<size_t> slots{};
    c10::IValue other{};
  };

  struct Step {
    /// The operator's name, such as "add", which also stands for its in-place form.
    std::string op;
    /// The arguments are keyed by their names in the operator's schema.
    std::map<std::string, Argument> arguments{};
    std::vector<size_t> results{};
  };

  /// Slot 0 holds the images.
  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<size_t> outputs;
};

/// An operator that `is_known` does not know is recorded as its parts, if it is made of others.
/// Throws InputError if the function does what no graph can.
Tape record(const Forward& forward, const at::Tensor& images,
            const std::function<bool(const std::string& op)>& is_known);

}  // namespace trainer::onnx
