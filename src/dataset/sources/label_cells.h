#pragma once

#include <optional>
#include <string_view>
#include <vector>

// What one cell of a table says.
namespace trainer {

/// Whether a cell is empty, or a word that pandas, R or spreadsheets write for a missing value.
bool is_blank_cell(std::string_view cell);

/// Parses a flag: 1 for 1, true or yes; 0 for their opposites; and -1 for -1.
std::optional<int> flag_in(std::string_view cell);

/// Parses a finite number. In a table separated by semicolons, a comma is a decimal point.
std::optional<double> number_in(std::string_view cell, char table_separator);

/// The tags between each `separator` or, if that is empty, between commas, semicolons and bars.
/// A list as Python prints it will do too.
std::vector<std::string_view> tags_in(std::string_view cell, std::string_view separator);

}  // namespace trainer
