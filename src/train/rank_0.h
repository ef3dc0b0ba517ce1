#pragma once

#include <functional>

#include "infer/evaluator.h"

namespace trainer {

/// Rank 0 does `work` and calls its argument often. The others hear from it each second meanwhile,
/// so that none times out, and all stop together. False if they do.
bool on_rank_0(const Evaluator& evaluator,
               const std::function<void(const std::function<void()>&)>& work);

/// Whether this holds on rank 0. All ranks must ask.
bool on_rank_0_holds(const Group& group, bool holds);

}  // namespace trainer
