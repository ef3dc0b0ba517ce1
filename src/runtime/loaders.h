#pragma once

#include "loader/loader.h"
#include "loader/spec.h"
#include "runtime/runtime.h"

// Builds the data loaders that turn indexed samples into batches.
namespace trainer {

Sampling sampling_of(const LoaderSpec& spec, const SampleList& train);
CollateOptions collate_options_for(const LoaderSpec& spec, at::Device device);

Loader training_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples);
Loader evaluation_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples);
/// For samples that are seen once, and so are not cached: a video in all its test views, and an
/// image as for evaluation.
Loader test_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples);

/// One of the training samples' keyed views, at another size.
Loader keyed_view_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples, int view,
                         Size size);

/// How many samples make a batch of evaluation.
int64_t evaluation_batch(const Runtime& runtime, const Dataset& dataset);

}  // namespace trainer
