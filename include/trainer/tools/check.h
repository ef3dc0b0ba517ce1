#pragma once

#include <functional>

#include "trainer/config/config.h"

namespace trainer {

/// Decodes all the data and takes a few real steps, passing what it finds to `print` line by line.
/// Writes check.csv and check-batch.jpg. Throws InputError if training would fail.
void check_experiment(const Config& config, const std::function<void(const std::string&)>& print);

}  // namespace trainer
