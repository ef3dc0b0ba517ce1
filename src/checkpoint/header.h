#pragma once

#include "trainer/checkpoint/snapshot.h"

namespace trainer {

/// What a weight file says of itself, without its tensors. Throws as load_snapshot() does.
Snapshot load_header(const fs::path& file);

/// Nothing if the file is missing or damaged, which whoever loads it will report.
std::optional<Snapshot> try_header(const fs::path& file);

}  // namespace trainer
