#pragma once

#include "core/encoding.h"
#include "dataset/sources/folder_labels.h"
#include "dataset/sources/label_table.h"

namespace trainer {

/// Reads the bytes of a plain table of classes, as read_table() would read its file.
inline LabelledSamples parse_label_file(std::string_view bytes, const fs::path& origin,
                                        ClassNames classes = {}) {
  return parse_table(decode_text(bytes, origin), origin, {}, std::move(classes));
}

/// Labels each path by the folder that directly holds it.
inline LabelledSamples label_by_folder(const fs::path& folder, std::vector<std::string> paths,
                                       ClassNames classes = {}) {
  return label_by_path({folder, std::move(paths), {}}, std::move(classes), class_of);
}

}  // namespace trainer
