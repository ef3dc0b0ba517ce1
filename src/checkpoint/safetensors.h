#pragma once

#include <string_view>

#include "checkpoint/pth.h"
#include "trainer/device/state_dict.h"

namespace trainer {

/// Returns copies of the file's tensors, sorted by name. Throws InputError.
StateDict read_safetensors(std::string_view bytes);

void write_safetensors(const StateDict& state, const ByteSink& sink);

}  // namespace trainer
