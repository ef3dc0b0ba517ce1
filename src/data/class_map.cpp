#include "trainer/data/class_map.h"

#include <fmt/std.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "trainer/core/encoding.h"
#include "trainer/core/error.h"
#include "trainer/core/table.h"
#include "trainer/core/text.h"
#include "trainer/data/label_file.h"

namespace trainer {
namespace {

constexpr size_t kMaxClassMapBytes = 64 << 20;

// Nothing unless the rows, after any title and header, are pairs of an index and a name.
std::optional<ClassNames> indexed_names(std::span<const TableRow> rows, const fs::path& origin) {
  const auto has_number = [](const TableRow& row) {
    return row.cells.size() > 1 && std::ranges::any_of(row.cells, [](const auto& cell) {
             return whole_number(cell).has_value();
           });
  };
  const auto first = std::ranges::find_if(rows, has_number);
  const std::span<const TableRow> body(first, rows.end());
  if (body.size() <= rows.size() / 2 && rows.size() - body.size() > 1) return std::nullopt;
  if (body.empty()) return std::nullopt;
  const size_t column = whole_number(body[0].cells[0]) ? 0 : 1;
  // A further cell that no heading explains may be the rest of a name with a comma.
  const size_t headings = first == rows.begin() ? 0 : std::prev(first)->cells.size();
  ClassNames names(body.size());
  for (const TableRow& row : body) {
    const bool is_pair = row.cells.size() >= 2 && row.cells.size() <= std::max<size_t>(headings, 2);
    const int index = is_pair ? whole_number(row.cells[column]).value_or(-1) : -1;
    if (index < 0 || index >= std::ssize(names) || !names[index].empty() ||
        row.cells[1 - column].empty()) {
      throw InputError("{}:{}: expected a name and its index, with each index from 0 to {} once",
                       origin, row.line, names.size() - 1);
    }
    names[index] = row.cells[1 - column];
  }
  return names;
}

// Commas belong to the names, as in "tench, Tinca tinca".
ClassNames listed_names(std::string_view text, const fs::path& origin) {
  ClassNames names;
  for (std::string_view line : split(text, '\n')) {
    line = trim(line.substr(0, line.find_last_not_of(",; \t") + 1));
    if (line.empty() || (names.empty() && line.starts_with("sep="))) continue;
    names.push_back(line.starts_with('"')
                        ? TableReader(line).next().value_or(TableRow{0, {""}}).cells[0]
                        : std::string(line));
  }
  if (names.size() > 1 && (is_label_heading(names[0]) || to_lower(names[0]) == "name")) {
    spdlog::warn("{}: taking the first line, '{}', for a heading", origin, names[0]);
    names.erase(names.begin());
  }
  return names;
}

}  // namespace

ClassNames parse_class_map(std::string_view bytes, const fs::path& origin) {
  const std::string text = decode_text(bytes, origin);
  std::vector<TableRow> rows;
  for (TableReader reader(text); auto row = reader.next();) rows.push_back(std::move(*row));
  std::optional<ClassNames> classes = indexed_names(rows, origin);
  if (!classes) classes = listed_names(text, origin);
  std::set<std::string_view> seen;
  for (const std::string& name : *classes) {
    if (!seen.insert(name).second) throw InputError("{} lists the class '{}' twice", origin, name);
  }
  if (classes->empty()) throw InputError("{} lists no classes; expected one name per line", origin);
  return *classes;
}

ClassNames read_class_map(const fs::path& file) {
  return parse_class_map(read_file(file, kMaxClassMapBytes), file);
}

}  // namespace trainer
