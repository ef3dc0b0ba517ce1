#pragma once

#include <functional>
#include <map>

#include "simulator/memory.h"
#include "simulator/operator_log.h"

// All work for the simulated device passes through here, to be counted and perhaps recorded. It is
// done at once, in the order of the calls.
namespace trainer::simulator {

struct Counts {
  int64_t operators = 0;
  /// Of the tensors that they read or write, each counted once for an operator.
  int64_t bytes = 0;
  int64_t read_backs = 0;
  int64_t recordings = 0;
  int64_t replays = 0;
  /// At any event, the most replays that the host had queued and not yet waited for.
  int64_t most_ahead = 0;
  /// Of our own kernels, by name.
  std::map<std::string, int64_t> launches;
  /// Grows with the bytes. It stands in for a clock, so that choices by timing can be tested.
  double cost = 0;
};
const Counts& counts();

/// Call before an operator touches its operand.
void note_operand(const at::Tensor& tensor);
void note_allocation(const std::shared_ptr<Block>& block);
/// Throws while recording, as CUDA does.
void refuse_while_recording(std::string_view what);
void note_read_back(std::string_view what);

/// Spoils `target` until the host has waited for this point or a later one.
void queue_copy_to_host(at::Tensor values, const at::Tensor& target);

/// A point in the queue, as how much was queued before it.
struct Mark {
  int64_t replays = 0;
  int64_t copies = 0;
};
Mark now();
Mark mark_event();
void wait_for(Mark mark);

/// Keeps the operators of `work`, and leaves all memory as it was.
std::function<void()> record(const std::function<void()>& work);

/// For the end of a run's log.
std::string describe_counts();

}  // namespace trainer::simulator
