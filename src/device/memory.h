#pragma once

#include <exception>

// Telling a lack of memory from other failures.
namespace trainer {

/// Whether `error` reports a lack of host or GPU memory.
bool is_out_of_memory(const std::exception& error);
/// cuDNN's failure to find an engine counts, since a workspace that does not fit is its usual
/// cause. It has others, so a message should quote the error.
bool is_out_of_gpu_memory(const std::exception& error);

}  // namespace trainer
