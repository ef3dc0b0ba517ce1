#include "dataset/sources/json_table.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "dataset/sources/label_table.h"
#include "dataset/sources/walk.h"

namespace trainer {
namespace {

// Unlike Json, it finds one of a million keys quickly.
using Document = nlohmann::json;

constexpr size_t kMaxJsonColumns = 4096;

class CsvRows {
 public:
  explicit CsvRows(const fs::path& origin) : origin_(origin) {}

  /// An object, or a list of a file and its label.
  void add(const Document& record) {
    std::vector<std::string> cells;
    add_cells(record.is_array() && record.size() == 2
                  ? Document{{"path", scalar(record[0])}, {"label", cell_of(record[1])}}
                  : Document(),
              "", cells);
    add_cells(record, "", cells);
    add_line(cells, body_);
  }

  void skip() { body_ += '\n'; }

  std::string text() const {
    if (columns_.size() < 2) throw NoLabelsError("{} has no records of files and labels", origin_);
    std::vector<std::string> header(columns_.size());
    for (const auto& [heading, column] : columns_) header[column] = heading;
    std::string text;
    add_line(header, text);
    return text + body_;
  }

 private:
  static std::string scalar(const Document& value) {
    if (value.is_string()) return value.get<std::string>();
    return value.is_null() || value.is_structured() ? "" : value.dump();
  }

  // A list becomes one as Python prints it, which is a form of tags.
  static std::string cell_of(const Document& value) {
    if (!value.is_array()) return scalar(value);
    std::vector<std::string> items;
    for (const Document& item : value) items.push_back('"' + scalar(item) + '"');
    return fmt::format("[{}]", fmt::join(items, ", "));
  }

  static void add_line(const std::vector<std::string>& cells, std::string& text) {
    for (const std::string& cell : cells) {
      text += '"';
      for (const char c : cell) text.append(c == '"' ? 2 : 1, c == '\n' ? ' ' : c);
      text += "\",";
    }
    text += '\n';
  }

  // The fields of an object inside a record get headings such as image.path.
  void add_cells(const Document& record, const std::string& prefix,
                 std::vector<std::string>& cells) {
    if (!record.is_object()) return;
    for (const auto& [key, value] : record.items()) {
      if (value.is_object()) {
        if (prefix.empty()) add_cells(value, key + '.', cells);
        continue;
      }
      const size_t column = columns_.try_emplace(prefix + key, columns_.size()).first->second;
      if (column >= kMaxJsonColumns)
        throw InputError("{} has more than {} fields", origin_, kMaxJsonColumns);
      cells.resize(std::max(cells.size(), column + 1));
      cells[column] = cell_of(value);
    }
  }

  const fs::path& origin_;
  std::map<std::string, size_t> columns_;
  std::string body_;
};

// Null unless it is a number or a text, so that nothing deep is ever copied.
Document plain_field(const Document& record, const char* key) {
  const auto found = record.find(key);
  return found != record.end() && found->is_primitive() ? *found : Document();
}

// Fields that the format does not have, such as seq_id or location, may tell related pictures.
Document coco_image(const Document& image) {
  Document row{{"path", plain_field(image, "file_name")}};
  if (!image.is_object()) return row;
  for (const auto& field : image.items()) {
    if (!matches_any(field.key(),
                     {"id", "*name", "*path", "*url", "width", "height", "license", "date*"}) &&
        !is_label_heading(field.key()))
      row[field.key()] = plain_field(image, field.key().c_str());
  }
  return row;
}

bool add_coco(const Document& document, CsvRows& rows) {
  if (!std::ranges::all_of(std::array{"images", "annotations", "categories"}, [&](const char* key) {
        return document.contains(key) && document[key].is_array();
      }))
    return false;
  const auto by_id = [&](const char* list, const auto& fields_of) {
    std::map<std::string, Document> values;
    for (const Document& item : document[list])
      values[plain_field(item, "id").dump()] = fields_of(item);
    return values;
  };
  auto images = by_id("images", coco_image);
  auto names = by_id("categories", [](const Document& item) { return plain_field(item, "name"); });
  for (const Document& note : document["annotations"]) {
    Document row = images[plain_field(note, "image_id").dump()];
    row["label"] = names[plain_field(note, "category_id").dump()];
    row.emplace("path", nullptr);
    rows.add(row);
  }
  return true;
}

bool is_list_of_records(const Document& value) {
  return value.is_array() && !value.empty() && value[0].is_structured();
}

bool names_media(std::string_view text) {
  return has_extension_of(Media::kImages, text) || has_extension_of(Media::kVideos, text);
}

// {"1.jpg": "cat"}, {"1.jpg": {"label": "cat"}} or {"cat": ["1.jpg", "2.jpg"]}.
void add_entries(const Document& document, CsvRows& rows) {
  for (const auto& [key, value] : document.items()) {
    if (value.is_array() && !std::ranges::all_of(value, &Document::is_primitive)) continue;
    Document record{{"path", key}};
    if (value.is_object()) {
      for (const auto& field : value.items())
        record[field.key()] = plain_field(value, field.key().c_str());
    } else if (value.is_primitive() || names_media(key)) {
      record["label"] = value;
    } else {
      for (const Document& file : value) rows.add({{"path", file}, {"label", key}});
      continue;
    }
    rows.add(record);
  }
}

void add_document(const Document& document, CsvRows& rows) {
  const Document* list = document.is_array() ? &document : nullptr;
  if (!document.is_structured() || add_coco(document, rows)) return;
  for (auto inner = document.begin(); document.is_object() && inner != document.end(); ++inner) {
    if (is_list_of_records(*inner) && (list == nullptr || inner->size() > list->size()))
      list = &*inner;
  }
  if (list == nullptr) return add_entries(document, rows);
  for (const Document& record : *list) rows.add(record);
}

}  // namespace

bool is_json_file(const fs::path& file) {
  return matches_any(extension_of(file.native()), {".json", ".jsonl", ".ndjson"});
}

std::string json_as_table(std::string_view text, const fs::path& origin) {
  CsvRows rows(origin);
  const auto parse = [](std::string_view part) {
    return Document::parse(part, nullptr, /*allow_exceptions=*/false);
  };
  if (extension_of(origin.native()) == ".json") {
    if (const Document document = parse(text); !document.is_discarded()) {
      add_document(document, rows);
      return rows.text();
    }
  }
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) {
      rows.skip();
      continue;
    }
    const Document record = parse(line);
    if (!record.is_structured()) {
      throw InputError(
          "{}:{}: found '{}', expected valid JSON as a whole, or an object in each line", origin,
          number, to_valid_utf8(line.substr(0, 100)));
    }
    rows.add(record);
  }
  return rows.text();
}

}  // namespace trainer
