#pragma once

#include <vector>

#include "core/files.h"

namespace trainer {

inline constexpr size_t kMaxTableBytes = size_t{1} << 30;

bool is_json_file(const fs::path& file);
/// Whether a file of this name may be a table.
bool has_table_extension(std::string_view path);
/// Whether the table's header is of our making, so that its first row is record 1.
bool has_records(const fs::path& file);

/// The file itself, or the Parquet files that a name such as train-*.parquet matches. Empty if
/// there is none.
std::vector<fs::path> files_of_table(const fs::path& table);

/// Returns `text`. Throws InputError if a line is too long to be a row, before any is divided.
std::string_view with_short_lines(std::string_view text, const fs::path& origin);

/// The decoded text of a table, within the limits for one. The formats of formats.h come as CSV.
std::string read_table_text(const fs::path& file);

/// Turns the URL of an image or a video into its path, and leaves any other cell as it is.
void take_path_from_url(std::string& cell);

}  // namespace trainer
