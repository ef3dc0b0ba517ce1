#include <algorithm>

#include "core/archives/archive.h"
#include "core/archives/parquet_columns.h"
#include "core/text.h"
#include "dataset/sources/formats.h"

namespace trainer {
namespace {

// The names of a ClassLabel, which may lie in a Sequence or a list. Null for any other column.
const Document& class_names_of(const Document& features, const std::string& heading) {
  const Document* feature = &features;
  const auto unwrap = [&] {
    if (feature->contains("feature")) feature = &field_of(*feature, "feature");
    if (feature->is_array() && !feature->empty()) feature = &feature->front();
  };
  for (const std::string_view name : split(heading, '.')) {
    feature = &field_of(*feature, std::string(name));
    unwrap();
  }
  return field_of(*feature, "names");
}

Document labels_in(const std::vector<std::string>& values, bool is_list, const Document& names) {
  Document labels = Document::array();
  for (const std::string& value : values) {
    const int64_t index = parse_number<int64_t>(value).value_or(INT64_MAX);
    if (!names.is_array() || std::cmp_greater_equal(index, names.size())) {
      labels.push_back(value);
    } else if (index >= 0) {  // -1 hides a test split's label
      labels.push_back(names[index]);
    }
  }
  if (is_list) return labels;
  return labels.empty() ? Document() : labels[0];
}

void add_shard(const fs::path& file, RecordTable& table) {
  auto [columns, pictures, notes] = read_parquet_columns(file);
  const Document described = nests_too_deep(notes)
                                 ? Document()
                                 : Document::parse(notes, nullptr, /*allow_exceptions=*/false);
  const Document& features = field_of(field_of(described, "info"), "features");
  const std::shared_ptr<const Archive> archive = Archive::open(file);
  std::erase_if(columns, [](const auto& column) { return column.heading.starts_with("__index"); });
  std::vector<const Document*> names;
  if (!pictures.empty()) table.column(pictures);
  for (ParquetColumn& column : columns) {
    names.push_back(&class_names_of(features, column.heading));
    if (column.heading == pictures + ".path") column.heading = pictures;
    table.column(column.heading);
  }
  const size_t rows = columns.empty() ? archive->files().size() : columns[0].rows.size();
  for (size_t row = 0; row < rows; ++row) {
    Document record = Document::object();
    for (size_t i = 0; i < columns.size(); ++i)
      record[columns[i].heading] = labels_in(columns[i].rows[row], columns[i].is_list, *names[i]);
    if (row < archive->files().size() && !archive->files()[row].path.empty())
      record[pictures] = file.filename() / archive->files()[row].path;
    if (pictures.empty() || !field_of(record, pictures).is_null()) {
      table.add(record);
    } else {
      table.skip();
    }
  }
}

}  // namespace

std::string parquet_as_table(const std::vector<fs::path>& files) {
  RecordTable table(files.at(0));
  for (const fs::path& file : files) add_shard(file, table);
  return table.text();
}

}  // namespace trainer
