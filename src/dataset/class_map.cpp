#include "dataset/class_map.h"

#include <fmt/std.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/encoding.h"
#include "core/error.h"
#include "core/log.h"
#include "core/table.h"
#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/label_table.h"
#include "dataset/sources/table_text.h"

namespace trainer {
namespace {

constexpr size_t kMaxClassMapBytes = 64 << 20;

std::vector<TableRow> rows_in(std::string_view text) {
  std::vector<TableRow> rows;
  for (TableReader reader(text); auto row = reader.next();) rows.push_back(std::move(*row));
  return rows;
}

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

// As in "Classes:", "List of labels", or whatever stands alone above a blank or ruled line.
bool is_title(std::span<const std::string_view> lines) {
  const auto is_gap = [](std::string_view line) {
    return line.find_first_not_of("-= \t,;") == std::string_view::npos;
  };
  while (!lines.empty() && is_gap(lines.back())) lines = lines.first(lines.size() - 1);
  if (lines.size() < 3) return false;
  const auto speaks_of_classes = [](std::string_view line) {
    return line.ends_with(':') ||
           has_word(line, {"classes", "labels", "categories", "names", "list", "map", "mapping"});
  };
  return (is_gap(lines[1]) && std::ranges::none_of(lines.subspan(3), is_gap) && lines.size() > 3) ||
         (speaks_of_classes(trim(lines[0])) &&
          words_of(lines[0]).size() + (lines[0].ends_with(':') ? 1 : 0) > 1 &&
          std::ranges::none_of(lines.subspan(1), speaks_of_classes));
}

// Blanks the comments and any title, so that the other lines keep their numbers.
std::string without_remarks(std::string_view text, const fs::path& origin) {
  std::vector<std::string_view> lines = split(text, '\n');
  const auto is_marked = [](std::string_view line) {
    return line.starts_with('#') || line.starts_with("//");
  };
  // Hashtags, or "#1" to "#9", are names.
  const bool are_names =
      2 * std::ranges::count_if(lines,
                                [](std::string_view line) {
                                  return line.starts_with('#') && !line.starts_with("# ");
                                }) >
      std::ssize(lines);
  std::vector<std::string_view> kept;
  for (std::string_view& line : lines) {
    const bool is_comment = is_marked(trim(line)) && !are_names;
    const size_t remark = line.find(" # ");
    const bool is_rule = line.size() > 2 && line.find_first_not_of("-=") == std::string_view::npos;
    line = line.substr(0, is_comment || is_rule ? 0 : remark);
    if (!is_comment && (!kept.empty() || !trim(line).empty())) kept.push_back(line);
  }
  if (is_title(kept)) {
    spdlog::warn("{}: taking the first line, '{}', for a title", origin, kept[0]);
    *std::ranges::find(lines, kept[0]) = {};
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

// ["cat", "dog"], {"cat": 0}, {"0": "cat"}, {"0": ["n02", "cat"]} or {"n02": "cat"}, perhaps as the
// field of a config.
ClassNames names_in_json(const nlohmann::json& whole, const fs::path& origin) {
  const nlohmann::json* inner = &whole;
  for (const char* field :
       {"id2label", "label_names", "class_to_idx", "classes", "names", "labels"}) {
    if (inner == &whole && whole.contains(field) && whole[field].is_structured())
      inner = &whole[field];
  }
  const nlohmann::json& document = *inner;
  std::vector<std::pair<std::string, std::string>> entries;
  for (const auto& [key, value] : document.items()) {
    const auto text_of = [&, &key = key](const nlohmann::json& part) {
      if (part.is_string()) return part.get<std::string>();
      if (part.is_number()) return part.dump();
      throw InputError("{}: the entry '{}' is neither a name nor an index", origin, key);
    };
    if (value.is_number() && document.is_object()) {
      entries.emplace_back(value.dump(), key);
    } else if (value.is_array() && value.size() == 2) {
      entries.emplace_back(key, text_of(value[0]) + ' ' + text_of(value[1]));
    } else {
      entries.emplace_back(key, text_of(value));
    }
  }
  std::ranges::sort(entries, natural_less,
                    [](const auto& entry) -> std::string_view { return entry.first; });
  const auto is_in_place = [&](const auto& entry) {
    return whole_number(entry.first) == &entry - entries.data();
  };
  // Keys that are not the indices are what the data calls the classes.
  const bool are_indices = std::ranges::all_of(entries, is_in_place);
  ClassNames names;
  for (const auto& [key, name] : entries)
    names.push_back(are_indices ? name : fmt::format("{} {}", key, name));
  return names;
}

// Commas belong to the names, as in "tench, Tinca tinca".
ClassNames listed_names(std::string_view text, const fs::path& origin) {
  ClassNames names;
  for (std::string_view line : split(text, '\n')) {
    line = trim(line.substr(0, line.find_last_not_of(",; \t") + 1));
    if (line.empty() || (names.empty() && line.starts_with("sep="))) continue;
    names.push_back(unquoted(line));
  }
  if (names.size() > 1 && (is_label_heading(names[0]) || to_lower(names[0]) == "name")) {
    spdlog::warn("{}: taking the first line, '{}', for a heading", origin, names[0]);
    names.erase(names.begin());
  }
  return names;
}

}  // namespace

ClassNames parse_class_map(std::string_view bytes, const fs::path& origin) {
  const std::string decoded = decode_text(bytes, origin);
  std::optional<ClassNames> classes;
  if (const auto json = nlohmann::json::parse(decoded, nullptr, /*allow_exceptions=*/false);
      json.is_structured()) {
    classes = names_in_json(json, origin);
  } else if (is_json_file(origin) || trim(decoded).starts_with('{')) {
    throw InputError("{} is not valid JSON", origin);
  } else {
    const std::string text = without_remarks(with_short_lines(decoded, origin), origin);
    classes = indexed_names(rows_in(text), origin);
    if (!classes) classes = listed_names(text, origin);
  }
  std::set<std::string_view> seen;
  for (const std::string& name : *classes) {
    if (!seen.insert(name).second) throw InputError("{} lists the class '{}' twice", origin, name);
  }
  if (classes->empty()) throw InputError("{} lists no classes; expected one name per line", origin);
  return *classes;
}

bool has_indices(const fs::path& file) {
  const std::string text = decode_text(read_file(file, kMaxClassMapBytes), file);
  const QuietLog quiet;
  return nlohmann::json::accept(text) || indexed_names(rows_in(without_remarks(text, file)), file);
}

ClassNames read_class_map(const fs::path& file) {
  return parse_class_map(read_file(file, kMaxClassMapBytes), file);
}

}  // namespace trainer
