#pragma once

#include <ATen/ATen.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace trainer {

/// Named tensors in order, as in Python's state_dict().
using StateDict = std::vector<std::pair<std::string, at::Tensor>>;

/// Contiguous copies in host memory, which later updates leave alone.
StateDict copy_to_host(const StateDict& state);

/// Copies `source` into the tensors of `target`, by name. If names or shapes differ, it copies
/// nothing and throws an InputError that lists the differences and blames `origin`.
void copy_state(const StateDict& source, const StateDict& target, std::string_view origin);

/// The CRC-32 of all values.
uint32_t checksum_of(const StateDict& state);

}  // namespace trainer
