#include "dataset/sources/record_table.h"

#include <fmt/ranges.h>

#include <set>

#include "dataset/sources/label_table.h"

namespace trainer {
namespace {

constexpr size_t kMaxRecordFields = 4096;

std::string plain_cell(const Document& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_null() || value.is_structured() ? "" : value.dump();
}

// A list becomes one as Python prints it, which is a form of tags.
std::string cell_of(const Document& value) {
  if (!value.is_array()) return plain_cell(value);
  std::vector<std::string> items;
  for (const Document& item : value) items.push_back('"' + plain_cell(item) + '"');
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

const Document& field_of(const Document& record, const std::string& key) {
  static const Document null;
  const auto found = record.find(key);
  return found == record.end() ? null : *found;
}

void add_csv_line(std::span<const std::string> cells, std::string& text) {
  for (const std::string& cell : cells) {
    text += '"';
    for (const char c : cell) text.append(c == '"' ? 2 : 1, c == '\n' ? ' ' : c);
    text += "\",";
  }
  text += '\n';
}

void refuse_regions(const fs::path& origin) {
  throw RegionsError(
      "{} has boxes or outlines, for detection, and trainer takes labels of whole pictures. Crop "
      "the "
      "objects into a folder for each class, or list each picture's tags in a table",
      origin);
}

size_t RecordTable::column(const std::string& heading) {
  const size_t place = columns_.try_emplace(heading, columns_.size()).first->second;
  if (place >= kMaxRecordFields)
    throw InputError("{} has more than {} fields", origin_, kMaxRecordFields);
  return place;
}

// The fields of an object inside a record get headings such as image.path.
void RecordTable::add_cells(const Document& record, const std::string& prefix,
                            std::vector<std::string>& cells) {
  if (!record.is_object()) return;
  for (const auto& [key, value] : record.items()) {
    if (value.is_object()) {
      if (prefix.empty()) add_cells(value, key + '.', cells);
      continue;
    }
    const size_t place = column(prefix + key);
    cells.resize(std::max(cells.size(), place + 1));
    cells[place] = cell_of(value);
  }
}

void RecordTable::add(const Document& record) {
  std::vector<std::string> cells;
  if (record.is_array() && record.size() == 2)
    add_cells({{"path", plain_cell(record[0])}, {"label", cell_of(record[1])}}, "", cells);
  add_cells(record, "", cells);
  add_csv_line(cells, body_);
  if (body_.size() > kMaxTableBytes) throw InputError("as a table, {} has over 1 GiB", origin_);
}

void RecordTable::add_labelled(std::vector<Document> records) {
  std::set<std::string> with_several;
  for (const Document& record : records) {
    for (const auto& [key, value] : record.items()) {
      if (value.is_array() && value.size() > 1) with_several.insert(key);
    }
  }
  for (Document& record : records) {
    for (const auto& [key, value] : record.items()) {
      if (with_several.contains(key) && value.is_string()) value = Document::array({value});
      if (!with_several.contains(key) && value.is_array())
        value = value.empty() ? Document() : Document(value[0]);
    }
    add(record);
  }
}

std::string RecordTable::text() const {
  if (columns_.size() < 2) throw NoLabelsError("{} has no records of files and labels", origin_);
  std::vector<std::string> header(columns_.size());
  for (const auto& [heading, place] : columns_) header[place] = heading;
  std::string text;
  add_csv_line(header, text);
  return text + body_;
}

}  // namespace trainer
