#pragma once

#include <ATen/ATen.h>

#include "trainer/config/config.h"

// What to say when a batch does not fit in memory.
namespace trainer {

inline constexpr const char* kOtherRemedies =
    "Setting amp or model.grad_checkpointing, or lowering augmentation.img_size, saves memory";

bool is_out_of_memory(const std::exception& error);

/// The config with the next smaller batch that makes up an update of the same size, if there is
/// one.
std::optional<Config> with_smaller_batch(const Config& config);
/// The overrides that set this config's batch.
std::string batch_keys(const Config& config);
/// The start of the message.
std::string too_large(const Config& config);

/// Runs an update. If memory runs out, throws an Error that names the batch to try next.
at::Tensor explaining_memory(const Config& config, const std::function<at::Tensor()>& update);

}  // namespace trainer
