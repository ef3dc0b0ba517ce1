#pragma once

#include <optional>

#include "dataset/labels.h"

// Divides a list of samples into splits and folds.
namespace trainer {

/// Moves the chosen samples out of `samples`, and returns them.
SampleList take_samples(SampleList& samples, const std::vector<bool>& chosen);

/// What splits and balanced sampling keep in proportion: each sample's class, or its rarest tag.
/// It is -1 for a sample without either.
std::vector<int32_t> strata_of(const SampleList& samples);

/// For each sample, whether it is held out; nothing where that is still open.
using Sides = std::vector<std::optional<bool>>;

/// Chooses `share` of each class: at least one, and never the last. A group stays whole. The choice
/// depends on the names of the files or groups alone. Samples keep the sides that are `settled`.
std::vector<bool> choose_holdout(const SampleList& samples, double share, Sides settled = {});
/// Settles in training the open groups that would alone take over twice their class's `share`,
/// unless the class has no smaller one.
Sides keep_large_groups(const SampleList& samples, double share, Sides settled = {});

/// Chooses one of the parts of folds_of(). Samples keep the sides that are `settled`.
std::vector<bool> choose_fold(const SampleList& samples, int folds, int fold, Sides settled = {});

/// Returns each sample's fold. The folds are as alike in size and classes as whole groups allow,
/// and depend on the names of the files or groups alone.
std::vector<int> folds_of(const SampleList& samples, int folds);

/// Up to `most` of the indices below `count`, in order.
std::vector<int64_t> evenly_spaced(int64_t count, int64_t most);

/// Numbers the samples' groups from 0; empty if they have none.
std::vector<int32_t> group_numbers(const SampleList& samples);

/// About a thousand of the samples: as many of each stratum as of any other if it has them, and at
/// least two.
SampleList exemplars_of(const SampleList& samples);

}  // namespace trainer
