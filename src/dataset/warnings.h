#pragma once

#include "dataset/split/locations.h"
#include "media/decode.h"

// Training does what the keys say. These warn where the data looks like something else.
namespace trainer {

void warn_of_odd_labels(const DataSpec& spec, const Source& source, const LabelledSamples& train);

/// Warns if the training images decode nearly blank.
void warn_of_exposure(const SampleList& train, const DecodeOptions& options);

}  // namespace trainer
