#pragma once

#include "resolve/specs.h"

// The record is for config.resolved.yaml, for snapshots, and for comparing a resumed run with its
// earlier self. No spec of this run is made from it.
namespace trainer {

/// Returns the effective config: `keys`, with what the card, the data and the model decided.
Config record_of(Config keys, const Specs& specs);

/// Adds the choices that a Runtime made.
Config record_of(Config record, const ComputeSpec& chosen);

}  // namespace trainer
