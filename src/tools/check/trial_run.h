#pragma once

#include "loader/loader.h"
#include "loader/survey.h"
#include "resolve/specs.h"
#include "runtime/runtime.h"

namespace trainer {

using Print = std::function<void(const std::string&)>;

/// Takes a few real steps, and says what a run will need in time and memory. Writes
/// check-batch.jpg. Throws if training would fail.
void try_steps(const Specs& specs, const Runtime& runtime, Loader& train, Loader& val,
               const Print& print);

/// Estimates what a probe will need to compute the features of `samples` samples.
void try_probe(const Specs& specs, const Runtime& runtime, Loader& loader, int64_t samples,
               const Print& print);

/// Says how much of these files prediction sees, and saves some of the loader's as it sees them.
void show_input(const Specs& specs, const Runtime& runtime, Loader& loader,
                std::span<const FileFacts> files, const Print& print);

}  // namespace trainer
