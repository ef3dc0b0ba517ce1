#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace trainer {

/// A place in a Snappy stream from which on nothing refers back, so that unpacking can start there.
struct SnappyCut {
  uint32_t packed;
  uint32_t unpacked;
};

/// The cuts of a valid stream, from its first element to its end. Encoders leave one every 64 KiB.
std::vector<SnappyCut> snappy_cuts(std::string_view stream);

}  // namespace trainer
