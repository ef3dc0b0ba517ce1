#pragma once

#include <c10/core/Event.h>

#include <deque>

namespace trainer {

/// Keeps the host at most two updates ahead of a GPU. Further ahead, it would only hold more
/// batches in the GPU's memory, and seem to wait for data while the GPU is busy.
class Pacer {
 public:
  explicit Pacer(c10::Device device) : device_(device) {}

  /// Waits until the update before the last is done.
  void begin_update();
  void end_update();

 private:
  c10::Device device_;
  std::deque<c10::Event> unfinished_;
};

}  // namespace trainer
