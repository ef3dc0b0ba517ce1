#include "dataset/sources/formats.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "dataset/sources/label_table.h"
#include "dataset/sources/walk.h"

namespace trainer {
namespace {

// Null unless it is a number or a text.
Document plain_field(const Document& record, const std::string& key) {
  return field_of(record, key).is_primitive() ? field_of(record, key) : Document();
}

// Fields that the format does not have, such as seq_id or location, may tell related pictures.
Document coco_image(const Document& image) {
  Document row{{"path", plain_field(image, "file_name")}};
  if (!image.is_object()) return row;
  for (const auto& field : image.items()) {
    if (!matches_any(field.key(),
                     {"id", "*name", "*path", "*url", "width", "height", "license", "date*"}) &&
        !is_label_heading(field.key()))
      row[field.key()] = plain_field(image, field.key());
  }
  return row;
}

bool add_coco(const Document& document, RecordTable& rows) {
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

// {"1.jpg": "cat"}, {"1.jpg": {"label": "cat"}} or {"cat": ["1.jpg", "2.jpg"]}.
void add_entries(const Document& document, RecordTable& rows) {
  for (const auto& [key, value] : document.items()) {
    if (value.is_array() && !std::ranges::all_of(value, &Document::is_primitive)) continue;
    Document record{{"path", key}};
    if (value.is_object()) {
      for (const auto& field : value.items()) record[field.key()] = plain_field(value, field.key());
    } else if (value.is_primitive() || names_media(key)) {
      record["label"] = value;
    } else {
      for (const Document& file : value) rows.add({{"path", file}, {"label", key}});
      continue;
    }
    rows.add(record);
  }
}

void add_document(const Document& document, RecordTable& rows) {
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

std::string json_as_table(std::string_view text, const fs::path& origin) {
  if (nests_too_deep(text)) throw InputError("{} is nested more than 64 deep", origin);
  RecordTable rows(origin);
  const auto parse = [](std::string_view part) {
    return Document::parse(part, nullptr, /*allow_exceptions=*/false);
  };
  if (extension_of(origin.native()) == ".json") {
    if (const Document document = parse(text); !document.is_discarded()) {
      for (const auto as_table : {label_studio_json_as_table, fiftyone_as_table}) {
        if (std::optional<std::string> table = as_table(document, origin)) return *table;
      }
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
