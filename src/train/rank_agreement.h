#pragma once

#include "trainer/dist/group.h"

namespace trainer {

/// The ranks agree on what any of them has noticed. All must make the same calls.
class RankAgreement {
 public:
  struct Flags {
    /// The signal to stop on, or 0.
    int signal;
    /// Whether it is time for a snapshot.
    bool overdue;
  };

  /// A pseudo-signal, which says that a rank cannot load its next batches.
  static constexpr int kFault = 1000;

  explicit RankAgreement(Group group) : group_(std::move(group)) {}

  /// Exchanges the flags. With several ranks they arrive one update late, so that no rank waits.
  Flags after_update(bool overdue);
  /// Waits for all ranks, and returns the signal.
  int now();
  /// Makes all ranks stop, as on a signal.
  void note_fault() { has_fault_ = true; }

 private:
  void send(bool overdue);
  Flags receive();
  int own_signal() const;

  Group group_;
  bool has_fault_ = false;
  at::Tensor flags_ = at::zeros(2, at::kInt);
  std::function<void()> await_flags_;
};

}  // namespace trainer
