#include "core/parquet/snappy.h"

#include <algorithm>

namespace trainer {

std::vector<SnappyCut> snappy_cuts(std::string_view stream) {
  uint32_t at = 0;
  const auto take = [&](uint32_t bytes) {
    uint32_t number = 0;
    for (uint32_t i = 0; i < bytes && at < stream.size(); ++i)
      number |= uint32_t{static_cast<uint8_t>(stream[at++])} << 8 * i;
    return number;
  };
  while (take(1) >= 0x80) continue;  // the unpacked length

  std::vector<SnappyCut> cuts{{at, 0}};
  for (uint32_t written = 0; at < stream.size(); cuts.push_back({at, written})) {
    const uint32_t tag = take(1);
    const uint32_t kind = tag & 3;
    uint32_t length = (tag >> 2) + 1;
    if (kind == 0) {  // a literal
      if (length > 60) length = take(length - 60) + 1;
      at += length;
    } else {  // a copy of earlier bytes
      if (kind == 1) length = (tag >> 2 & 7) + 4;
      const uint32_t distance = kind == 1 ? (tag >> 5) << 8 | take(1) : take(kind == 2 ? 2 : 4);
      while (cuts.back().unpacked > written - std::min(distance, written)) cuts.pop_back();
    }
    written += length;
  }
  return cuts;
}

}  // namespace trainer
