#pragma once

#include "trainer/data/loader.h"
#include "trainer/engine/data_index.h"
#include "trainer/engine/runtime.h"

// From the indexed files to what training needs of them.

namespace trainer {

/// Sets model.num_classes from the data if it is unset, and checks it otherwise.
void settle_num_classes(Config& config, const ClassNames& classes);

/// Turns loss.balanced_weights into loss.class_weights, and checks those.
void settle_class_weights(Config& config, const SampleList& train);

/// Refuses a global batch that is larger than the data.
BatchLayout checked_layout(const Config& config, const Group& group, int64_t samples);
Sampling sampling(const Config& config, const SampleList& train);

Loader training_loader(const Config& config, Runtime& runtime, SampleList images);
/// A video in all its test views; an image as for evaluation.
Loader test_loader(const Config& config, Runtime& runtime, SampleList videos);
Loader evaluation_loader(const Config& config, Runtime& runtime, SampleList images);

}  // namespace trainer
