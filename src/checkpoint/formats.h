#pragma once

#include <string_view>

// Telling weight files by their first bytes, which needs no LibTorch.
namespace trainer {

inline bool looks_like_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes[7] == '\0' && bytes[8] == '{';
}

/// torch.save writes a zip file, and once wrote a pickle.
inline bool looks_like_weights(std::string_view bytes) {
  return looks_like_safetensors(bytes) || bytes.starts_with("PK") || bytes.starts_with('\x80');
}

}  // namespace trainer
