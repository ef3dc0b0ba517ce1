#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace trainer {

/// One item of a Zen-NAS structure string, such as SuperResK1K5K1(64,168,1,16,3).
struct ZenItem {
  enum class Kind : uint8_t {
    kConv,        ///< SuperConvK<k>BNRELU
    kPair,        ///< SuperResK<k>K<k>
    kBottleneck,  ///< SuperResK1K<k>K1
    kInverted,    ///< SuperResIDWE<e>K<k>
  };

  Kind kind = Kind::kConv;
  int64_t kernel = 1;
  int64_t expansion = 1;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t stride = 1;
  int64_t bottleneck = 0;
  int64_t repeats = 1;
};

/// Throws InputError if the structure string is malformed.
std::vector<ZenItem> parse_zen_structure(std::string_view text);

}  // namespace trainer
