#pragma once

#include "setup/data_index.h"

namespace trainer {

/// Indexes the data as training would, and logs what that finds: each split's size, the first
/// classes, a file with its label, and what is left out. Throws InputError.
AllSplits show_what_is_understood(const Config& config);

}  // namespace trainer
