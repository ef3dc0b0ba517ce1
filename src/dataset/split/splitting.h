#pragma once

#include "dataset/labels.h"

// Divides a list of samples into splits and folds.
namespace trainer {

/// Moves the chosen samples out of `samples`, and returns them.
SampleList take_samples(SampleList& samples, const std::vector<bool>& chosen);

/// What splits and balanced sampling keep in proportion: each sample's class, or its rarest tag.
/// It is -1 for a sample without either.
std::vector<int32_t> strata_of(const SampleList& samples);

/// Moves `share` of each class out of `samples`: at least one, and never the last. A group stays
/// whole. The choice depends on the names of the files or groups alone.
SampleList hold_out(SampleList& samples, double share);

/// Moves one of `folds` parts out of `samples`. The parts are as alike in size and classes as whole
/// groups allow, and depend on the names of the files or groups alone.
SampleList hold_out_fold(SampleList& samples, int folds, int fold);

/// Returns each sample's fold, as hold_out_fold() assigns them.
std::vector<int> folds_of(const SampleList& samples, int folds);

/// Up to `most` of the indices below `count`, in order.
std::vector<int64_t> evenly_spaced(int64_t count, int64_t most);

/// About a thousand of the samples, without their groups: as many of each stratum as of any other
/// if it has them, and at least four.
SampleList exemplars_of(const SampleList& samples);

/// The groups that occur in both lists, sorted.
std::vector<std::string> shared_groups(const SampleList& first, const SampleList& second);

}  // namespace trainer
