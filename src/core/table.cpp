#include "core/table.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace trainer {

TableReader::TableReader(std::string_view text) : rest_(text) {
  if (text.starts_with("sep=") && text.find('\n') == 5) {  // Excel's own hint
    separator_ = text[4];
    rest_.remove_prefix(6);
    line_ = 1;
    return;
  }
  // Picks the separator that divides most rows. The comma loses a tie, as names often hold one.
  int most = 0;
  for (const char candidate : {'\t', ';', '|', ','}) {
    TableReader trial(text, candidate);
    int score = 0;
    for (int i = 0; i < 100; ++i) {
      const std::optional<TableRow> row = trial.next();
      // A row such as "a.jpg," has no labels, and speaks neither for the comma nor against it.
      if (row) score += row->cells.size() > 1 ? 1 : (trial.cells_written_ > 1 ? 0 : -1);
    }
    if (score >= 0 && score + 1 > most) {
      most = score + 1;
      separator_ = candidate;
    }
  }
}

std::optional<TableRow> TableReader::next() {
  while (!rest_.empty()) {
    TableRow row{++line_, {}};
    for (char after = 0; after != '\n';) {
      row.cells.push_back(take_cell());
      after = rest_.empty() ? '\n' : rest_[0];
      rest_.remove_prefix(rest_.empty() ? 0 : 1);
    }
    cells_written_ = row.cells.size();
    while (!row.cells.empty() && row.cells.back().find_first_not_of(",;") == std::string::npos)
      row.cells.pop_back();
    if (!row.cells.empty()) return row;
  }
  return std::nullopt;
}

std::string TableReader::take_cell() {
  const std::string ends{separator_, '\n'};
  const size_t start = rest_.find_first_not_of(' ');
  if (start != std::string_view::npos && rest_[start] == '"') {
    std::string cell;
    size_t from = start + 1;
    size_t quote = 0;
    for (; (quote = rest_.find('"', from)) != std::string_view::npos &&
           rest_.substr(quote).starts_with("\"\"");
         from = quote + 2)
      cell += rest_.substr(from, quote + 1 - from);
    const size_t end = std::min(rest_.find_first_of(ends, quote), rest_.size());
    if (quote < end && trim(rest_.substr(quote + 1, end - quote - 1)).empty()) {
      cell += rest_.substr(from, quote - from);
      line_ += static_cast<int>(std::ranges::count(cell, '\n'));
      rest_.remove_prefix(end);
      return std::string(trim(cell));
    }
  }
  const std::string_view cell = rest_.substr(0, rest_.find_first_of(ends));
  rest_.remove_prefix(cell.size());
  return std::string(trim(cell));
}

std::string unquoted(std::string_view line) {
  const std::optional<TableRow> row =
      line.starts_with('"') ? TableReader(line).next() : std::nullopt;
  return row ? row->cells[0] : std::string(line);
}

std::optional<int> whole_number(std::string_view cell) {
  const double number = parse_number<double>(cell).value_or(NAN);
  const bool plain = cell.find_first_not_of("-0123456789.") == std::string_view::npos;
  if (!plain || number != std::trunc(number) || std::abs(number) > INT32_MAX) return std::nullopt;
  return static_cast<int>(number);
}

std::string csv_text(std::string_view text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char c : to_valid_utf8(text)) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string text_in(const std::string& cell) {
  return cell.starts_with('\'') && cell.find_first_of("=+-@\t\r") == 1 ? cell.substr(1) : cell;
}

}  // namespace trainer
