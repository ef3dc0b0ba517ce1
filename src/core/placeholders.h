#pragma once

#include <optional>
#include <string_view>

namespace trainer {

/// If a download has left something else in the place of a file, says what, and how to get the
/// file.
inline std::optional<std::string_view> describe_placeholder(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer, not the file itself; run `git lfs pull` in its repository";
  if (bytes.starts_with("<!DOCTYPE html") || bytes.starts_with("<!doctype html") ||
      bytes.starts_with("<html"))
    return "it is a web page, not the file itself; download it again from a direct link";
  return std::nullopt;
}

}  // namespace trainer
