#pragma once

#include <span>

#include "dataset/split/locations.h"

namespace trainer {

/// Logs what lies under the data but is in none of the lists. A split's folder is left to the walk
/// that indexed it.
void log_unused_files(const DataSpec& spec, const Sources& sources,
                      std::span<const SampleList* const> lists);

}  // namespace trainer
