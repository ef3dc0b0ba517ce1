#pragma once

#include "dataset/sample_list.h"

namespace trainer {

/// Parses a class map: a name per line, a table of names and indices, or JSON. Throws InputError.
ClassNames parse_class_map(std::string_view bytes, const fs::path& origin);
ClassNames read_class_map(const fs::path& file);

/// Whether the map says each name's index, as a plain list of lines does not.
bool has_indices(const fs::path& file);

}  // namespace trainer
