#pragma once

#include <functional>
#include <optional>

#include "device/transfer.h"
#include "loader/batch.h"

namespace trainer {

/// Hands each batch's results to the host, in order. From a GPU they come one batch late, so that
/// it has the next batch to work on meanwhile.
class ResultQueue {
 public:
  using Use = std::function<void(const HostBatch& batch, const at::Tensor& results)>;

  ResultQueue(at::Device device, Use use) : is_late_(!device.is_cpu()), use_(std::move(use)) {}

  /// `results` may be undefined.
  void push(HostBatch batch, const at::Tensor& results) {
    Pending latest{std::move(batch), HostCopy(results)};
    flush();
    pending_.emplace(std::move(latest));
    if (!is_late_) flush();
  }

  /// Delivers the pending batch. Call it after the last push().
  void flush() {
    if (const std::optional<Pending> due = std::exchange(pending_, {}))
      use_(due->batch, due->results.wait());
  }

 private:
  struct Pending {
    HostBatch batch;
    HostCopy results;
  };

  bool is_late_;
  Use use_;
  std::optional<Pending> pending_;
};

}  // namespace trainer
