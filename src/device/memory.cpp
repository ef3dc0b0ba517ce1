#include "device/memory.h"

#include <c10/util/Exception.h>

#include "core/text.h"

namespace trainer {
namespace {

bool mentions(const std::exception& error, std::string_view text) {
  return first_line(error.what()).find(text) != std::string_view::npos;
}

}  // namespace

bool is_out_of_memory(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         mentions(error, "can't allocate memory") || is_out_of_gpu_memory(error);
}

bool is_out_of_gpu_memory(const std::exception& error) {
  // Only LibTorch's own allocator throws a type of its own.
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         mentions(error, "CUDA error: out of memory") || mentions(error, "_STATUS_ALLOC_FAILED") ||
         mentions(error, "was unable to find an engine");
}

}  // namespace trainer
