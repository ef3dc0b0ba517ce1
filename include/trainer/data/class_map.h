#pragma once

#include "trainer/data/sample_list.h"

namespace trainer {

/// One class name per line, a table of names and their indices, or JSON. Throws InputError.
ClassNames parse_class_map(std::string_view bytes, const fs::path& origin);
ClassNames read_class_map(const fs::path& file);

}  // namespace trainer
