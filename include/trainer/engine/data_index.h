#pragma once

#include "trainer/config/config.h"
#include "trainer/data/image_folder.h"

// From the config to the files and their labels, in any layout of docs/data.md.
namespace trainer {

enum class Split : uint8_t { kTrain, kVal, kTest };

Media media_of(const Config& config);

/// The split's list, folder or archive; for shards, a name such as "train*" beside them.
std::optional<fs::path> find_split(const Config& config, Split split);

/// Throws an InputError that explains the expected layout, unless the split exists or is held out.
void require_split(const Config& config, Split split);

/// The samples in what find_split() found. Their classes are `classes` if given, else those of
/// data_loader.class_map, else their own labels.
LabelledSamples index_samples(const Config& config, const fs::path& source,
                              ClassNames classes = {});

struct Splits {
  LabelledSamples train;
  SampleList val;
};

Splits index_splits(const Config& config, ClassNames classes = {});

/// One split alone. That for validation stands in for a missing test split.
LabelledSamples index_split(const Config& config, Split split, ClassNames classes = {});

/// Those of data_loader.class_map; none if it is unset.
ClassNames mapped_classes(const Config& config);

}  // namespace trainer
