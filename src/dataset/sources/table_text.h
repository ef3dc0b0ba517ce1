#pragma once

#include "core/files.h"

namespace trainer {

/// Returns `text`. Throws InputError if a line is too long to be a row, before any is divided.
std::string_view with_short_lines(std::string_view text, const fs::path& origin);

/// The decoded text of a table, within the limits for one. JSON comes as CSV, and flags between
/// spaces as columns.
std::string read_table_text(const fs::path& file);

}  // namespace trainer
