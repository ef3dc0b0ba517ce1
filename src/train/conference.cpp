#include "train/conference.h"

#include "trainer/core/signals.h"

namespace trainer {

Conference::Flags Conference::after_update(bool overdue) {
  if (group_.size() == 1) return {own_signal(), overdue};
  const Flags earlier = receive();
  send(overdue && !earlier.overdue);  // that snapshot is about to be taken
  return earlier;
}

int Conference::now() {
  receive();  // what was noticed then still holds, or has been dealt with
  send(/*overdue=*/false);
  return receive().signal;
}

int Conference::own_signal() const { return has_fault_ ? kFault : stop_signal(); }

void Conference::send(bool overdue) {
  flags_ = at::tensor({own_signal(), overdue ? 1 : 0}, at::kInt);
  await_flags_ = group_.begin_max(flags_);
}

Conference::Flags Conference::receive() {
  if (!await_flags_) return {0, false};
  std::exchange(await_flags_, {})();
  const auto flags = flags_.accessor<int, 1>();
  return {flags[0], flags[1] != 0};
}

}  // namespace trainer
