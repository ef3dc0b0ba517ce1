#pragma once

#include "trainer/config/config.h"
#include "trainer/core/json.h"

namespace trainer {

/// The resolved config in a snapshot that training would go on from; null for a new run. It changes
/// no file, and leaves damaged ones for the snapshot store to report.
Json earlier_config(const Config& config);

}  // namespace trainer
