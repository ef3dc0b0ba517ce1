#pragma once

#include <functional>

#include "trainer/engine/experiment.h"

namespace trainer {

/// Whether stochastic weight averaging takes in the weights at the end of `epoch`.
bool is_swa_epoch(const Config& config, int epoch);

/// Gives a finished run's model the averaged weights, measures their BatchNorm statistics over an
/// epoch, scores them, and writes snapshot/model_swa.pth.tar and swa.json, unless those are up to
/// date. The ranks ask `should_stop` equally often; if it says yes, nothing is written.
void finish_swa(Experiment& run, const std::function<bool()>& should_stop);

}  // namespace trainer
