#pragma once

#include <cstddef>
#include <cstdint>

namespace trainer::simd {

/// How numbers are stored. Sums are always float32.
enum class Type : uint8_t { kFloat, kBFloat16 };

constexpr int64_t blocks_of(int64_t count, int64_t block) { return (count + block - 1) / block; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return blocks_of(count, unit) * unit; }

/// The bytes of a cache line.
inline constexpr int64_t kLine = 64;

constexpr int64_t size_of(Type type) { return type == Type::kFloat ? 4 : 2; }

/// A pointer to numbers of either type.
struct Values {
  void* data = nullptr;
  Type type = Type::kFloat;

  explicit operator bool() const { return data != nullptr; }
  /// Advances by `count` elements. A null pointer stays null.
  Values operator+(int64_t count) const {
    return {data == nullptr ? nullptr : static_cast<std::byte*>(data) + count * size_of(type),
            type};
  }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

}  // namespace trainer::simd
