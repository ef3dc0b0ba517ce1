#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Fields in protobuf's wire format; a message is its fields in a row. TensorBoard and ONNX need
// few, and a linked protobuf would have to be the very one that LibTorch has.
namespace trainer::protobuf {

template <class Number>
std::string little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

inline std::string integer(int field, int64_t value) { return varint(field << 3) + varint(value); }

inline std::string real(int field, float value) {
  return varint(field << 3 | 5) + little_endian(value);
}

inline std::string real(int field, double value) {
  return varint(field << 3 | 1) + little_endian(value);
}

/// The tag and length that precede a string or message field of `size` bytes.
inline std::string opening(int field, size_t size) { return varint(field << 3 | 2) + varint(size); }

inline std::string bytes(int field, std::string_view content) {
  return opening(field, content.size()).append(content);
}

}  // namespace trainer::protobuf
