#pragma once

#include "dataset/sample_list.h"

namespace trainer {

/// More files than this are not searched for copies, as that would read from each at every start.
inline constexpr size_t kMaxSearchedForCopies = 200'000;

/// Puts files with equal bytes into one group. Without groups, any other file is one of its own.
/// Returns how many files are copies of another, and changes nothing if none is.
int64_t group_duplicates(SampleList& samples);

}  // namespace trainer
