#pragma once

#include <set>
#include <vector>

#include "trainer/device/state_dict.h"

namespace trainer {

/// A model's whole state in a few flat tensors, so that averaging, saving or sending it takes a
/// few operations rather than hundreds. Copies of this object share the tensors.
class FlatWeights {
 public:
  /// Moves the tensors of `state` into flat storage. They keep their identity and strides.
  /// Those named in `frozen` count as neither parameters nor statistics, and are never averaged.
  static FlatWeights adopt(const StateDict& state, const std::set<std::string>& frozen = {});

  const at::Tensor& parameters() const { return flat_[kParameters]; }
  /// Floating-point buffers, such as BatchNorm's running mean and variance.
  const at::Tensor& statistics() const { return flat_[kStatistics]; }
  /// Integer buffers.
  const at::Tensor& counters() const { return flat_[kCounters]; }
  const at::Tensor& frozen() const { return flat_[kFrozen]; }

  /// Returns views into the flat tensors, under the original names.
  StateDict state_dict() const;
  FlatWeights clone(at::Device device) const;
  void copy_from(const FlatWeights& other) const;

  /// Takes one EMA step towards `model`, unless the float32 scalar `skip` is 1.
  void average_towards(const FlatWeights& model, double decay, const at::Tensor& skip) const;
  /// Takes an EMA step for the buffers alone, for when the optimizer averages the parameters.
  void average_buffers_towards(const FlatWeights& model, double decay,
                               const at::Tensor& skip) const;

 private:
  enum Part : uint8_t { kParameters, kStatistics, kCounters, kFrozen, kParts };

  struct Entry {
    std::string name;
    Part part;
    int64_t offset;
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;
  };

  std::vector<Entry> entries_;
  std::array<at::Tensor, kParts> flat_;
};

}  // namespace trainer
