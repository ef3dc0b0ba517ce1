#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace trainer {

/// A kind of file that holds pictures or labels, and that trainer does not read.
struct ForeignKind {
  enum class Content : uint8_t { kPicture, kLabels, kAnything };

  /// A plural, such as "DICOM files".
  std::string_view name;
  std::string_view advice;
  Content content;
};

std::optional<ForeignKind> foreign_kind_of(std::string_view path);

bool is_foreign_photo(std::string_view path);

}  // namespace trainer
