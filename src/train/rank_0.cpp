#include "train/rank_0.h"

#include "core/system.h"

namespace trainer {
namespace {

struct Interrupted : std::exception {};

}  // namespace

bool on_rank_0(const Evaluator& evaluator,
               const std::function<void(const std::function<void()>&)>& work) {
  const Group& group = evaluator.runtime.group;
  if (!group.is_main()) {
    while (!group.broadcast(std::string()).empty()) {
      if (evaluator.should_stop()) return false;
    }
    return true;
  }
  try {
    Stopwatch silence;
    work([&] {
      if (silence.seconds() < 1) return;
      silence = {};
      group.broadcast(std::string("busy"));
      if (evaluator.should_stop()) throw Interrupted();
    });
  } catch (const Interrupted&) {
    return false;
  }
  group.broadcast(std::string());
  return true;
}

bool on_rank_0_holds(const Group& group, bool holds) {
  return !group.broadcast(std::string(holds ? "yes" : "")).empty();
}

}  // namespace trainer
