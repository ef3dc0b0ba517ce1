#pragma once

#include "media/exposure.h"
#include "trainer/data/sample_list.h"

namespace trainer {

/// Of a few images from all over the list.
Exposure exposure_of(const SampleList& images, const DecodeOptions& options);

}  // namespace trainer
