#pragma once

#include <functional>
#include <span>

#include "core/files.h"
#include "core/json.h"
#include "core/label_kind.h"
#include "trainer/media/image.h"

// What the HTML pages share.
namespace trainer {

/// What a page needs to let its pictures be labelled.
struct Labelling {
  LabelKind kind;
  std::span<const std::string> classes;
  fs::path data_root;
  /// The corrections so far, which the file that the page saves will have too. May be empty.
  fs::path corrections;

  /// For the field "labelling" of a page's data.
  Json describe() const;
};

/// A JPEG in base64; empty if `picture` throws InputError, as when the file has just gone.
std::string thumbnail(const std::function<Image(int64_t)>& picture, int64_t index);

/// Writes a page on which the script of this resource draws `data`.
void write_page(const fs::path& file, const char* script, const Json& data);

}  // namespace trainer
