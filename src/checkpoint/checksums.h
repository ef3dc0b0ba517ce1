#pragma once

#include <fmt/format.h>
#include "core/files.h"

#include <string>
#include <string_view>

namespace trainer {

/// PyTorch ignores the zip format's own CRCs, so we list them in a record that it ignores too.
inline constexpr const char* kChecksumRecord = "trainer.crc32";

inline std::string checksum_line(std::string_view record, std::string_view bytes) {
  return fmt::format("{:08x} {}", checksum(bytes), record);
}

}  // namespace trainer
