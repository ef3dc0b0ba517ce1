#pragma once

#include "dataset/sample_list.h"
#include "media/exposure.h"

namespace trainer {

/// Measures the exposure of a few images, spread over the list.
Exposure exposure_of(const SampleList& images, const DecodeOptions& options);

}  // namespace trainer
