#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <string_view>

// The files of torch.save. What is written here, torch.load(weights_only=True) reads.

namespace trainer {

enum class Tensors : uint8_t { kLoad, kSkip };

/// Reads dicts, lists, numbers, strings and tensors; any other object, and a skipped tensor,
/// becomes None. Executes no code. Verifies the checksums that write_pth stores. Throws InputError.
c10::IValue read_pth(std::string_view bytes, Tensors tensors = Tensors::kLoad);

/// Receives a file's bytes piece by piece. It must not throw.
using ByteSink = std::function<void(std::string_view)>;

/// `value` holds generic dicts and lists, and host tensors. A view is stored with its whole
/// storage.
void write_pth(const c10::IValue& value, const ByteSink& sink);

}  // namespace trainer
