#pragma once

#include "setup/specs.h"

// What to say when a batch does not fit in memory.
namespace trainer {

inline constexpr const char* kOtherRemedies =
    "Setting amp or model.grad_checkpointing, or lowering augmentation.img_size, saves memory";

bool is_out_of_memory(const std::exception& error);

/// With the next smaller batch that makes up an update of the same size, if there is one.
std::optional<SolverSpec> with_smaller_batch(const SolverSpec& solver);
/// The overrides that set this batch.
std::string batch_keys(const SolverSpec& solver);
/// The start of the message.
std::string too_large(const SolverSpec& solver);

/// Runs an update. If memory runs out, throws an Error that names the batch to try next.
at::Tensor explaining_memory(const SolverSpec& solver, const std::function<at::Tensor()>& update);

}  // namespace trainer
