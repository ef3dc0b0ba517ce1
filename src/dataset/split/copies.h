#pragma once

#include "dataset/sample_list.h"

namespace trainer {

/// More files than this are not searched for copies, as that would read from each at every start.
inline constexpr size_t kMaxSearchedForCopies = 200'000;

/// The indices of each set of files that have equal bytes.
std::vector<std::vector<int32_t>> find_copies(const SampleList& samples);

}  // namespace trainer
