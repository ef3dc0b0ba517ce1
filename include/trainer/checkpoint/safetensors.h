#pragma once

#include <string_view>

#include "trainer/checkpoint/pth.h"
#include "trainer/device/state_dict.h"

namespace trainer {

bool looks_like_safetensors(std::string_view bytes);

/// Copies of the tensors, sorted by name. Throws InputError.
StateDict read_safetensors(std::string_view bytes);

void write_safetensors(const StateDict& state, const ByteSink& sink);

}  // namespace trainer
