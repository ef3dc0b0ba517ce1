#pragma once

#include "resolve/resolve.h"
#include "runtime/runtime.h"

namespace trainer {

/// What a teacher whose outputs are kept makes of the data.
struct Lessons {
  /// [keyed views, training samples, K] on the host, in the user's units. Undefined without such a
  /// teacher.
  at::Tensor outputs{};
  /// The teacher's eval_metric on the validation split.
  double teacher_score = NAN;
};

/// Runs the teacher on whatever samples it has not seen, and adds the usable unlabelled pictures to
/// the training samples, with its answers for labels. All ranks must call it. Returns nothing if
/// `should_stop` interrupts it.
std::optional<Lessons> take_lessons(const Specs& specs, Data& data, Runtime& runtime,
                                    const std::function<bool()>& should_stop);

}  // namespace trainer
