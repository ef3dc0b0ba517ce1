#pragma once

#include "trainer/train/experiment.h"

namespace trainer {

/// Ends a run: calibrates its best model, and gives the report more pictures of that model's
/// mistakes, and heat maps. It does nothing if the best snapshot shows that this has been done.
void finish_best_model(Experiment& run, const std::function<bool()>& should_stop);

}  // namespace trainer
