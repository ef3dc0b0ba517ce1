#include "data/table_columns.h"

#include <fnmatch.h>

#include <algorithm>

#include "trainer/core/text.h"

namespace trainer {
namespace {

constexpr int kMostTitleRows = 10;

// In order of preference.
const Cells kPathHeadings{"path",  "filepath", "imagepath", "videopath", "filename",
                          "file",  "image",    "imagename", "img",       "imageid",
                          "video", "videoid",  "id"};
const Cells kLabelHeadings{"label",     "labels",   "class",  "classes", "classname",
                           "labelname", "category", "target", "classid", "y"};

std::string bare_heading(std::string_view heading) {
  std::string name = to_lower(heading);
  std::erase_if(name, [](char c) { return c == '_' || c == ' ' || c == '-'; });
  return name;
}

std::optional<size_t> column_of_files(const Cells& cells, Media media) {
  const auto found = std::ranges::find_if(
      cells, [&](const std::string& cell) { return has_extension_of(media, cell); });
  return found == cells.end() ? std::nullopt : std::optional<size_t>(found - cells.begin());
}

std::string listed_headings(const Cells& header) {
  if (header.empty()) return "it has no header";
  return "its headings are " +
         to_valid_utf8(fmt::format("'{}'", fmt::join(header, "', '")).substr(0, 300));
}

}  // namespace

std::optional<size_t> column_headed(const Cells& header, const Cells& headings) {
  for (const std::string& heading : headings) {
    auto found = std::ranges::find(header, heading);
    if (found == header.end())
      found = std::ranges::find(header, bare_heading(heading), bare_heading);
    if (found != header.end()) return found - header.begin();
  }
  return std::nullopt;
}

std::optional<size_t> label_column_in(const Cells& header) {
  return column_headed(header, kLabelHeadings);
}

FileTable::FileTable(std::string_view text, fs::path origin, const TableFormat& format)
    : reader_(text), origin_(std::move(origin)), media_(format.media) {
  const bool named = !format.path_column.empty();
  for (int above = 0; above < kMostTitleRows; ++above) {
    const TableReader before = reader_;
    const std::optional<TableRow> row = next_record();
    if (!row) break;
    std::optional<size_t> path =
        named ? column_headed(header_, {format.path_column}) : std::nullopt;
    if (!path) path = column_of_files(row->cells, media_);
    if (!path && !named && header_.size() > 1) path = column_headed(header_, kPathHeadings);
    if (!path) {
      header_ = row->cells;
      continue;
    }
    reader_ = before;
    first_line_ = row->line;
    width_ = std::max({row->cells.size(), header_.size(), size_t{2}});
    path_column_ = named ? column_named(format.path_column, "data_loader.path_column") : *path;
    return;
  }
  const char* files = media_ == Media::kImages ? "images" : "videos";
  if (named) {
    throw InputError("{} lists no {} under the heading '{}' of data_loader.path_column", origin_,
                     files, format.path_column);
  }
  throw NoLabelsError(
      "{} lists no {}; expected rows such as 'cats/1.jpg,cat', or the headings 'path' and 'label'",
      origin_, files);
}

// In a list without separators, a space ends the path.
std::optional<TableRow> FileTable::next_record() {
  std::optional<TableRow> row = reader_.next();
  if (!row || row->cells.size() > 1) return row;
  const std::string line = row->cells[0];
  for (size_t space = 0; (space = line.find(' ', space + 1)) != std::string::npos;) {
    const size_t before = line.rfind(' ', space - 1) + 1;
    if (!has_extension_of(media_, std::string_view(line).substr(before, space - before))) continue;
    row->cells = {line.substr(0, space), std::string(trim(line.substr(space)))};
    break;
  }
  return row;
}

std::optional<TableRow> FileTable::next() {
  std::optional<TableRow> row = next_record();
  if (row && row->cells.size() < width_) row->cells.resize(width_);
  return row;
}

size_t FileTable::column_named(const std::string& heading, std::string_view key) const {
  if (const auto column = column_headed(header_, {heading})) return *column;
  throw InputError("{} has no column '{}', which {} names; {}", origin_, heading, key,
                   listed_headings(header_));
}

std::vector<size_t> FileTable::other_columns(const TableFormat& format) const {
  std::vector<size_t> columns;
  for (size_t i = header_.size() > 2 && header_[0].empty() ? 1 : 0; i < width_; ++i) {
    if (i != path_column_) columns.push_back(i);
  }
  for (const std::string& heading : {format.group_column, format.split_column}) {
    if (const auto taken = column_headed(header_, {heading}); taken && !heading.empty())
      std::erase(columns, *taken);
  }
  return columns;
}

std::vector<size_t> FileTable::columns_matching(const Cells& patterns) const {
  std::vector<size_t> columns;
  for (const std::string& pattern : patterns) {
    const size_t before = columns.size();
    const std::optional<size_t> named = column_headed(header_, {pattern});
    if (named) columns.push_back(*named);
    for (size_t i = 0; !named && i < header_.size(); ++i) {
      if (i != path_column_ && fnmatch(pattern.c_str(), header_[i].c_str(), 0) == 0)
        columns.push_back(i);
    }
    if (columns.size() == before) {
      throw NoLabelsError("{} has no column '{}' for the labels (data_loader.label_columns); {}",
                          origin_, pattern, listed_headings(header_));
    }
  }
  return columns;
}

std::vector<size_t> FileTable::label_columns(const TableFormat& format,
                                             const ClassNames& classes) const {
  // The tables of other splits may have these columns in another order, and more beside them.
  const auto is_heading = [&](const std::string& name) {
    return std::ranges::count(header_, name) > 0;
  };
  const bool by_class = format.kind == LabelKind::kNumbers
                            ? !classes.empty() && header_.size() > 1
                            : format.kind == LabelKind::kTags && classes.size() > 1 &&
                                  std::ranges::all_of(classes, is_heading);
  if (by_class) return columns_matching(classes);
  if (!format.label_columns.empty()) return columns_matching(format.label_columns);

  std::vector<size_t> others = other_columns(format);
  std::optional<size_t> label = label_column_in(header_);
  if (!label && format.kind == LabelKind::kTags) label = column_headed(header_, {"tags", "tag"});
  const bool is_coordinate = format.kind != LabelKind::kClass && column_headed(header_, {"x"});
  if (label && !is_coordinate) return {*label};
  if (others.size() == 1 || (format.kind != LabelKind::kClass && !others.empty())) return others;
  throw NoLabelsError(
      "{}:{}: there are {} columns; give that of the labels the heading 'label', or name it in "
      "data_loader.label_columns. With several labels for each file, set task to multilabel or "
      "regression",
      origin_, first_line_, width_);
}

}  // namespace trainer
