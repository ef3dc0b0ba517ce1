#pragma once

#include <fmt/ranges.h>
#include <cstdint>
#include <string>

namespace trainer {

/// A digest of everything that made a result. The result is reused only while the digest is the
/// same.
class Fingerprint {
 public:
  template <class... Parts>
  explicit Fingerprint(const Parts&... parts) {
    (add(parts), ...);
  }

  /// Takes anything that fmt can format.
  template <class Part>
  Fingerprint& add(const Part& part) {
    // FNV-1a, with a separator after each part.
    for (const char byte : fmt::format("{}\x1f", part))
      value_ = (value_ ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
    return *this;
  }

  uint64_t value() const { return value_; }
  std::string text() const { return fmt::format("{:016x}", value_); }

 private:
  uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace trainer
