#pragma once

#include "device/device.h"
#include "loader/batch.h"

namespace trainer {

/// Runs a step a few times, then records it on buffers of its own and replays that for as long as
/// the batches keep their shape. If recording fails, it says so and goes on without.
class StepGraph {
 public:
  using Step = std::function<at::Tensor(const Batch&)>;

  /// `work` is a plural noun for the steps in warnings. Without a recorder, the step just runs.
  StepGraph(std::string work, Recorder recorder, Step step)
      : work_(std::move(work)), recorder_(std::move(recorder)), step_(std::move(step)) {}
  StepGraph(const StepGraph&) = delete;
  StepGraph& operator=(const StepGraph&) = delete;

  at::Tensor run(const Batch& batch);
  bool replays() const { return static_cast<bool>(replay_); }
  bool can_record() const { return static_cast<bool>(recorder_); }
  /// Frees the graph's memory, which nothing else can use. Later runs record it again.
  void release();

 private:
  void record();

  std::string work_;
  Recorder recorder_;
  Step step_;
  std::function<void()> replay_;
  int64_t runs_with_this_shape_ = 0;
  Batch input_;
  at::Tensor outcome_;
};

}  // namespace trainer
