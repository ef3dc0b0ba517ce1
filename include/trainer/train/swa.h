#pragma once

#include <functional>

#include "trainer/train/experiment.h"

namespace trainer {

/// Gives a finished run's model the averaged weights, measures their BatchNorm statistics over an
/// epoch, scores them, and writes snapshot/model_swa.pth.tar and swa.json, unless those are up to
/// date. The ranks ask `should_stop` equally often; if it says yes, nothing is written.
void finish_swa(Experiment& run, const BatchLayout& layout,
                const std::function<bool()>& should_stop);

}  // namespace trainer
