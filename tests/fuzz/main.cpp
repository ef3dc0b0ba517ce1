#include <cstdint>

#include "fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  trainer::test::feed_parser({reinterpret_cast<const char*>(data), size});
  return 0;
}
