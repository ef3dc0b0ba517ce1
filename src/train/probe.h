#pragma once

#include "infer/evaluator.h"
#include "trainer/train/experiment.h"

namespace trainer {

struct ProbeResult {
  Meters train;
  Verdict validation;
};

/// Fits the model's head to the kept features of `samples`, and scores it. All ranks must call it.
/// Nothing if the evaluator is told to stop.
std::optional<ProbeResult> run_probe(Experiment& run, const SampleList& samples,
                                     const Evaluator& evaluator);

/// The task with the loss that a head is fitted by.
std::shared_ptr<const Task> probe_task(const Specs& specs, at::Device device);

}  // namespace trainer
