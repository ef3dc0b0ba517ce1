#pragma once

#include "config/config.h"

namespace trainer {

/// The tables, lists and weight files that the keys may name, which no command may replace.
std::vector<fs::path> input_files(const Config& config);

}  // namespace trainer
