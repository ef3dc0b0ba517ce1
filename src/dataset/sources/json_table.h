#pragma once

#include "core/files.h"

namespace trainer {

bool is_json_file(const fs::path& file);

/// Converts JSON labels to CSV with a header, in which row N stands for line or record N. Takes an
/// object for each file, as lines or in a list; pairs of a file and its label; a list of files for
/// each class; and COCO's images, annotations and categories. Throws InputError.
std::string json_as_table(std::string_view text, const fs::path& origin);

}  // namespace trainer
