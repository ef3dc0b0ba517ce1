#pragma once

#include <span>

#include "trainer/core/files.h"
#include "trainer/core/json.h"

namespace trainer {

/// Brings the event file in `folder` up to date with `rows`, which are objects of numbers with an
/// "epoch". It is only appended to, even if earlier rows have changed, so a running TensorBoard
/// follows it.
void write_events(const fs::path& folder, std::span<const Json> rows);

}  // namespace trainer
