#pragma once

#include <ATen/ATen.h>

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trainer/dist/launch.h"

namespace c10d {
class ProcessGroup;
}

namespace trainer {

/// The ranks of a run. Every rank must make the same calls in the same order. Host tensors go
/// through Gloo and GPU tensors through NCCL, so agreeing on a decision never waits for a GPU.
class Group {
 public:
  /// A group of one, whose collectives do nothing.
  Group() = default;
  /// Blocks until all ranks have joined. Throws InputError if two of them have the same GPU.
  Group(const Launch& launch, at::Device device, double timeout_seconds);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_main() const { return rank_ == 0; }

  // These collectives work in place.
  void sum(const at::Tensor& tensor) const;
  void max(const at::Tensor& tensor) const;
  void broadcast(const at::Tensor& tensor) const;

  /// Starts max() on a host tensor, and returns a function that waits for it to finish.
  std::function<void()> begin_max(const at::Tensor& tensor) const;

  /// Every rank's tensor, stacked along a new first dimension.
  at::Tensor gather(const at::Tensor& tensor) const;
  /// Returns every rank's text, in rank order.
  std::vector<std::string> gather_texts(const std::string& text) const;
  /// Returns rank 0's bytes on every rank.
  std::string broadcast(std::string bytes) const;

  /// The underlying c10d group, which exists only with several ranks.
  c10::intrusive_ptr<c10d::ProcessGroup> process_group() const;

 private:
  int rank_ = 0;
  int size_ = 1;
  std::shared_ptr<c10d::ProcessGroup> backend_;
};

/// What to tell the user, if `error` came from a collective that lost a rank.
std::optional<std::string> explain_lost_rank(const std::exception& error);

/// Returns a text such as "NCCL 2.28.9", or "no NCCL".
std::string nccl_version();

}  // namespace trainer
