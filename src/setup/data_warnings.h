#pragma once

#include "setup/data_sources.h"

// Training does what the keys say. These warn where the data looks like something else.
namespace trainer {

void warn_of_odd_labels(const DataSpec& spec, const Source& source, const LabelledSamples& train);

/// `name` is that of the other split.
void warn_of_shared_groups(const SampleList& train, const SampleList& other, const char* name);

/// Of pictures that come out nearly blank.
void warn_of_exposure(const SampleList& train, const DecodeOptions& options);

}  // namespace trainer
