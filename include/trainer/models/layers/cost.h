#pragma once

#include <ATen/ATen.h>

#include <vector>

namespace trainer {

class Layer;

/// While it lives, collects what this thread's layers report of their work on one sample.
class CostLedger {
 public:
  struct Entry {
    const Layer* layer;
    /// Multiply-accumulates of convolutions and matrix products.
    int64_t macs;
    /// The output's shape, without the batch dimension.
    std::vector<int64_t> output;
  };

  CostLedger();
  CostLedger(const CostLedger&) = delete;
  CostLedger& operator=(const CostLedger&) = delete;
  ~CostLedger();

  /// Records a layer's cost in this thread's ledger, if there is one, and returns `output`.
  static at::Tensor report(const Layer& layer, int64_t macs, at::Tensor output);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace trainer
