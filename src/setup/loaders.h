#pragma once

#include "setup/specs.h"
#include "trainer/data/loader.h"
#include "trainer/setup/runtime.h"

// From the indexed files to their batches.
namespace trainer {

/// Refuses a global batch that is larger than the data.
BatchLayout checked_layout(const SolverSpec& solver, const Group& group, int64_t samples);
Sampling sampling_of(const LoaderSpec& spec, const SampleList& train);
CollateOptions collate_options_for(const LoaderSpec& spec, at::Device device);

Loader training_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples);
Loader evaluation_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples);
/// For samples that are seen once, and so are not cached: a video in all its test views, and an
/// image as for evaluation.
Loader test_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples);

/// How many samples make a batch of evaluation.
int64_t evaluation_batch(const Runtime& runtime, const Dataset& dataset);

}  // namespace trainer
