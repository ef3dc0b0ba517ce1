#include "train/rank_agreement.h"

#include "core/signals.h"

namespace trainer {

RankAgreement::Flags RankAgreement::after_update(bool overdue) {
  if (group_.size() == 1) return {own_signal(), overdue};
  const Flags earlier = receive();
  send(overdue && !earlier.overdue);  // that snapshot is about to be taken
  return earlier;
}

int RankAgreement::now() {
  receive();  // what was noticed then still holds, or has been dealt with
  send(/*overdue=*/false);
  return receive().signal;
}

int RankAgreement::own_signal() const { return has_fault_ ? kFault : stop_signal(); }

void RankAgreement::send(bool overdue) {
  flags_ = at::tensor({own_signal(), overdue ? 1 : 0}, at::kInt);
  await_flags_ = group_.begin_max(flags_);
}

RankAgreement::Flags RankAgreement::receive() {
  if (!await_flags_) return {0, false};
  std::exchange(await_flags_, {})();
  const auto flags = flags_.accessor<int, 1>();
  return {flags[0], flags[1] != 0};
}

}  // namespace trainer
