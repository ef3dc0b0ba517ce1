#include "trainer/data/label_file.h"

#include <algorithm>

#include "data/label_collector.h"
#include "trainer/core/encoding.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

constexpr size_t kMaxLabelFileBytes = size_t{1} << 30;

// Tells which split a row is of.
class SplitColumn {
 public:
  SplitColumn(const FileTable& table, const TableFormat& format)
      : table_(table),
        names_(format.split_names),
        column_(table.column_named(format.split_column, "data_loader.split_column")) {}

  Split of(const TableRow& row) const {
    for (size_t i = 0; i < names_.size(); ++i) {
      if (column_headed(names_[i], {row.cells[column_]})) return static_cast<Split>(i);
    }
    throw InputError(
        "{}:{}: found the split '{}', expected {}, {} or {}; data_loader.train_split, val_split "
        "and test_split give other names",
        table_.origin(), row.line, to_valid_utf8(row.cells[column_].substr(0, 200)), names_[0][0],
        names_[1][0], names_[2][0]);
  }

 private:
  const FileTable& table_;
  const SplitNames& names_;
  size_t column_;
};

[[noreturn]] void refuse_row(const FileTable& table, TableRow row) {
  while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  throw InputError(
      "{}:{}: found '{}', expected {} cells with a file's path and its label; quote a cell that "
      "holds the separator",
      table.origin(), row.line,
      to_valid_utf8(fmt::format("{}", fmt::join(row.cells, "', '")).substr(0, 200)), table.width());
}

// Sets the root and completes the paths. False if none of the first files is below `folder`.
bool find_files_in(const fs::path& folder, Media media, SampleList& samples) {
  const auto first = std::span(samples.paths).first(std::min<size_t>(samples.paths.size(), 50));
  for (const char* extension : media == Media::kImages
                                   ? std::vector{"", ".jpg", ".jpeg", ".JPEG", ".png", ".tif"}
                                   : std::vector{"", ".mp4", ".avi", ".webm", ".mkv", ".mov"}) {
    std::error_code absent;
    if (std::ranges::none_of(first, [&](const std::string& path) {
          return fs::is_regular_file(folder / (path + extension), absent);
        }))
      continue;
    for (std::string& path : samples.paths) path += extension;
    samples.root = folder;
    return true;
  }
  return false;
}

}  // namespace

std::string read_table_text(const fs::path& file) {
  return decode_text(read_file(file, kMaxLabelFileBytes), file);
}

bool table_has_column(const fs::path& file, const TableFormat& format, const std::string& heading) {
  return column_headed(FileTable(read_table_text(file), file, format).header(), {heading})
      .has_value();
}

std::array<bool, 3> splits_in_table(std::string_view text, const fs::path& origin,
                                    const TableFormat& format) {
  FileTable table(text, origin, format);
  const SplitColumn splits(table, format);
  std::array<bool, 3> found{};
  while (const std::optional<TableRow> row = table.next())
    found.at(static_cast<size_t>(splits.of(*row))) = true;
  return found;
}

LabelledSamples parse_table(std::string_view text, const fs::path& origin,
                            const TableFormat& format, ClassNames classes) {
  FileTable table(text, origin, format);
  LabelCollector labels(table, format, std::move(classes));
  const auto splits =
      format.split ? std::optional<SplitColumn>(std::in_place, table, format) : std::nullopt;
  const auto next_of_split = [&](FileTable& rows) {
    std::optional<TableRow> row = rows.next();
    while (row && splits && splits->of(*row) != format.split) row = rows.next();
    return row;
  };
  FileTable ahead = table;
  std::optional<TableRow> row = next_of_split(ahead);
  while (row && !labels.has_label(*row)) row = next_of_split(ahead);
  if (!row) throw NoLabelsError("{} has paths, but no labels beside them", origin);

  std::optional<size_t> group;
  if (!format.group_column.empty())
    group = table.column_named(format.group_column, "data_loader.group_column");
  SampleList list;
  std::optional<bool> has_extensions;
  while ((row = next_of_split(table))) {
    std::string& path = row->cells[table.path_column()];
    if (!has_extensions) has_extensions = has_extension_of(format.media, path);
    // A total, or the header once more, would otherwise become a sample.
    if (!labels.fits(*row) || path.empty() ||
        (has_extensions == true && path.find('.') == std::string::npos))
      refuse_row(table, *row);
    if (group && row->cells[*group].empty())
      throw InputError("{}:{}: the column '{}' is blank", origin, row->line, format.group_column);
    if (group) list.groups.push_back(row->cells[*group]);
    list.labels.push_back(labels.add(*row));
    std::ranges::replace(path, '\\', '/');
    list.paths.push_back(std::move(path));
  }
  return labels.finish(std::move(list));
}

LabelledSamples read_table(const fs::path& file, const std::vector<fs::path>& roots,
                           const TableFormat& format, ClassNames classes) {
  LabelledSamples data = parse_table(read_table_text(file), file, format, std::move(classes));
  const std::string files = format.media == Media::kImages ? "images" : "videos";
  std::vector<std::string> folders{file.stem(), files, "train"};
  if (format.split) {
    const std::vector<std::string>& names =
        format.split_names.at(static_cast<size_t>(*format.split));
    folders.insert(folders.begin(), names.begin(), names.end());
  }
  for (const fs::path& root : roots) {
    if (find_files_in(root, format.media, data.samples)) return data;
    for (const std::string& folder : folders) {
      if (find_files_in(root / folder, format.media, data.samples)) return data;
    }
  }
  throw InputError(
      "none of the first {} {} in {} exists, such as {}; the paths start at data_loader.data_path",
      std::min<size_t>(data.samples.paths.size(), 50), files, file,
      roots.at(0) / data.samples.paths[0]);
}

bool is_label_heading(std::string_view cell) {
  return label_column_in({std::string(cell)}).has_value();
}

LabelledSamples parse_label_file(std::string_view bytes, const fs::path& origin,
                                 ClassNames classes) {
  return parse_table(decode_text(bytes, origin), origin, {}, std::move(classes));
}

LabelledSamples read_label_file(const fs::path& file, const fs::path& root, ClassNames classes) {
  return read_table(file, {root}, {}, std::move(classes));
}

}  // namespace trainer
