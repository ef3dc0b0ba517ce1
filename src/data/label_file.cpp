#include "trainer/data/label_file.h"

#include <fmt/ranges.h>
#include <fmt/std.h>

#include <algorithm>
#include <set>

#include "trainer/core/encoding.h"
#include "trainer/core/error.h"
#include "trainer/core/table.h"
#include "trainer/core/text.h"
#include "trainer/data/image_folder.h"

namespace trainer {
namespace {

using Cells = std::vector<std::string>;
using Headings = std::initializer_list<std::string_view>;

constexpr size_t kMaxLabelFileBytes = size_t{1} << 30;

// In order of preference.
const Headings kPathHeadings{"path",  "filepath",  "imagepath", "filename", "file",
                             "image", "imagename", "img",       "imageid",  "id"};
const Headings kLabelHeadings{"label",     "labels",   "class",  "classes", "classname",
                              "labelname", "category", "target", "classid", "y"};

std::optional<size_t> column_headed(const Cells& header, Headings headings) {
  for (const std::string_view heading : headings) {
    for (size_t i = 0; i < header.size(); ++i) {
      std::string name = to_lower(header[i]);
      std::erase_if(name, [](char c) { return c == '_' || c == ' ' || c == '-'; });
      if (name == heading) return i;
    }
  }
  return std::nullopt;
}

std::optional<size_t> column_of_images(const Cells& cells) {
  const auto found = std::ranges::find_if(
      cells, [](const std::string& cell) { return has_extension_of(Media::kImages, cell); });
  return found == cells.end() ? std::nullopt : std::optional<size_t>(found - cells.begin());
}

// In a list without separators, a space ends the path.
std::optional<TableRow> next_record(TableReader& reader) {
  std::optional<TableRow> row = reader.next();
  if (!row || row->cells.size() > 1) return row;
  const std::string line = row->cells[0];
  for (size_t space = 0; (space = line.find(' ', space + 1)) != std::string::npos;) {
    const size_t before = line.rfind(' ', space - 1) + 1;
    if (!has_extension_of(Media::kImages, std::string_view(line).substr(before, space - before)))
      continue;
    row->cells = {line.substr(0, space), std::string(trim(line.substr(space)))};
    break;
  }
  return row;
}

struct Columns {
  size_t path;
  size_t label;
  size_t count;
};

// Passes over a title and a header, and leaves `reader` at the first sample.
Columns find_columns(TableReader& reader, const fs::path& origin) {
  Cells header;
  for (int above = 0; above < 10; ++above) {
    const TableReader before = reader;
    const std::optional<TableRow> row = next_record(reader);
    if (!row) break;
    std::optional<size_t> path = column_of_images(row->cells);
    if (!path && header.size() > 1) path = column_headed(header, kPathHeadings);
    if (!path) {
      header = row->cells;
      continue;
    }
    reader = before;
    const size_t count = std::max({row->cells.size(), header.size(), size_t{2}});
    if (const auto label = column_headed(header, kLabelHeadings)) return {*path, *label, count};
    const size_t first = header.size() == 3 && header[0].empty() ? 1 : 0;  // pandas' index
    if (count == first + 2 && *path >= first)
      return {*path, *path == first ? first + 1 : first, count};
    throw InputError("{}:{}: there are {} columns; give that of the labels the heading 'label'",
                     origin, row->line, count);
  }
  throw InputError(
      "{} lists no images; expected rows such as 'cats/1.jpg,cat', or the headings 'path' and "
      "'label'",
      origin);
}

}  // namespace

bool is_label_heading(std::string_view cell) {
  return column_headed({std::string(cell)}, kLabelHeadings).has_value();
}

LabelledSamples parse_label_file(std::string_view bytes, const fs::path& origin,
                                 ClassNames classes) {
  const std::string text = decode_text(bytes, origin);
  TableReader reader(text);
  const Columns columns = find_columns(reader, origin);
  SampleList list;
  LabelNumbers numbers;
  std::optional<bool> has_extensions;
  while (std::optional<TableRow> row = next_record(reader)) {
    Cells& cells = row->cells;
    const bool fits = cells.size() <= columns.count &&
                      cells.size() > std::max(columns.path, columns.label) &&
                      !cells[columns.path].empty() && !cells[columns.label].empty();
    if (fits && !has_extensions)
      has_extensions = has_extension_of(Media::kImages, cells[columns.path]);
    // A total, or the header once more, would otherwise become a class.
    if (!fits || (has_extensions == true && cells[columns.path].find('.') == std::string::npos)) {
      throw InputError(
          "{}:{}: found '{}', expected {} cells with an image's path and its label; quote a cell "
          "that holds the separator",
          origin, row->line,
          to_valid_utf8(fmt::format("{}", fmt::join(cells, "', '")).substr(0, 200)), columns.count);
    }
    std::ranges::replace(cells[columns.path], '\\', '/');
    list.paths.push_back(std::move(cells[columns.path]));
    list.labels.push_back(numbers(cells[columns.label]));
  }
  return numbers.settle(std::move(list), std::move(classes), /*numbers_may_index=*/true);
}

LabelledSamples read_label_file(const fs::path& file, const fs::path& root, ClassNames classes) {
  LabelledSamples data =
      parse_label_file(read_file(file, kMaxLabelFileBytes), file, std::move(classes));
  std::vector<std::string>& paths = data.samples.paths;
  const auto first = std::span(paths).first(std::min<size_t>(paths.size(), 50));
  for (const fs::path& folder : {root, root / file.stem(), root / "images", root / "train"}) {
    for (const char* extension : {"", ".jpg", ".jpeg", ".JPEG", ".png", ".tif"}) {
      std::error_code absent;
      if (std::ranges::none_of(first, [&](const std::string& path) {
            return fs::is_regular_file(folder / (path + extension), absent);
          }))
        continue;
      for (std::string& path : paths) path += extension;
      data.samples.root = folder;
      return data;
    }
  }
  throw InputError(
      "none of the first {} images in {} exists, such as {}; the paths start at "
      "data_loader.data_path",
      first.size(), file, root / first[0]);
}

}  // namespace trainer
