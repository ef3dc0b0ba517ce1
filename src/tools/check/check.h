#pragma once

#include <functional>

#include "config/config.h"

namespace trainer {

/// Decodes all the data and takes a few real steps, passing what it finds to `print` line by line.
/// Writes check.csv and check-batch.jpg. Throws InputError if training would fail. With `deep`, it
/// adds the findings of run_deep_check() and their page, check.html.
void check_experiment(const Config& config, bool deep,
                      const std::function<void(const std::string&)>& print);

}  // namespace trainer
