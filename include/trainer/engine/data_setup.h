#pragma once

#include "trainer/data/image_folder.h"
#include "trainer/data/loader.h"
#include "trainer/engine/runtime.h"

// From the config to the files, and from the files to loaders.

namespace trainer {

Media media_of(const Config& config);

/// The split's folder or list; without a test split, that for validation. Throws InputError, which
/// explains the expected layout.
fs::path split_folder(const Config& config, Split split);

struct LabelledSamples {
  ClassNames classes;
  SampleList samples;
};

/// The samples in a split. Their classes are `classes` if given, else those of
/// data_loader.class_map, else the names of their folders or the numbers in their list.
LabelledSamples index_samples(const Config& config, const fs::path& folder,
                              ClassNames classes = {});

/// Sets model.num_classes from the data if it is unset, and checks it otherwise.
void settle_num_classes(Config& config, const ClassNames& classes);

/// Turns loss.balanced_weights into loss.class_weights, and checks those.
void settle_class_weights(Config& config, const SampleList& train);

Sampling sampling(const Config& config, const SampleList& train);

Loader training_loader(const Config& config, Runtime& runtime, SampleList images);
/// With all of a video's test views.
Loader test_loader(const Config& config, Runtime& runtime, SampleList videos);
Loader evaluation_loader(const Config& config, Runtime& runtime, SampleList images);

}  // namespace trainer
