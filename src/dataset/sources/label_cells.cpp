#include "dataset/sources/label_cells.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace trainer {
namespace {

bool is_one_of(std::string_view cell, std::initializer_list<std::string_view> words) {
  return cell.size() < 8 && std::ranges::count(words, to_lower(cell)) > 0;
}

// The items of ['a', "b, c"] or [1, 2], without the brackets.
std::vector<std::string_view> list_items(std::string_view rest) {
  std::vector<std::string_view> items;
  while (!(rest = rest.substr(std::min(rest.find_first_not_of(", "), rest.size()))).empty()) {
    const bool quoted = rest[0] == '\'' || rest[0] == '"';
    const size_t start = quoted ? 1 : 0;
    const size_t end = std::min(rest.find(quoted ? rest[0] : ',', 1), rest.size());
    items.push_back(trim(rest.substr(start, end - start)));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  std::erase(items, "");
  return items;
}

}  // namespace

bool is_blank_cell(std::string_view cell) {
  return is_one_of(cell, {"", "nan", "na", "n/a", "#n/a", "null", "<na>"});
}

std::optional<int> flag_in(std::string_view cell) {
  if (cell == "0" || is_one_of(cell, {"false", "no"})) return 0;
  if (cell == "1" || is_one_of(cell, {"true", "yes"})) return 1;
  const double number = parse_number<double>(cell).value_or(NAN);
  if (number != 0 && std::abs(number) != 1) return std::nullopt;
  return static_cast<int>(number);
}

std::optional<double> number_in(std::string_view cell, char table_separator) {
  std::string text(cell.substr(cell.starts_with('+') ? 1 : 0));
  if (table_separator == ';') std::ranges::replace(text, ',', '.');
  const std::optional<double> number = parse_number<double>(text);
  // Beyond this, its square would not be finite.
  return number && std::abs(*number) < 1e100 ? number : std::nullopt;
}

std::vector<std::string_view> tags_in(std::string_view cell, std::string_view separator) {
  if (cell.starts_with('[') && cell.ends_with(']'))
    return list_items(cell.substr(1, cell.size() - 2));
  if (!trim(separator).empty()) separator = trim(separator);
  std::vector<std::string_view> tags;
  while (!cell.empty()) {
    const size_t end = separator.empty() ? cell.find_first_of(",;|") : cell.find(separator);
    if (const std::string_view tag = trim(cell.substr(0, end)); !tag.empty()) tags.push_back(tag);
    if (end == std::string_view::npos) break;
    cell.remove_prefix(end + std::max<size_t>(separator.size(), 1));
  }
  return tags;
}

}  // namespace trainer
