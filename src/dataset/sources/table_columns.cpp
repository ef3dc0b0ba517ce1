#include "dataset/sources/table_columns.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/text.h"
#include "dataset/sources/foreign_files.h"

namespace trainer {
namespace {

constexpr int kMaxTitleRows = 10;

// The usual headings of a path column, in order of preference.
const Cells kPathHeadings{"path",  "filepath", "imagepath", "videopath", "filename",
                          "file",  "image",    "imagename", "img",       "imageid",
                          "video", "videoid",  "id"};
const Cells kLabelHeadings{"label",    "labels", "class",   "classes", "classname", "labelname",
                           "category", "target", "classid", "y",       "cls"};

std::string bare_heading(std::string_view heading) {
  std::string name = to_lower(heading);
  std::erase_if(name, [](char c) { return c == '_' || c == ' ' || c == '-'; });
  return name;
}

std::optional<size_t> column_of_files(const Cells& cells, Media media) {
  const auto found = std::ranges::find_if(cells, [&](const std::string& cell) {
    return has_extension_of(media, cell) || is_foreign_photo(cell);
  });
  return found == cells.end() ? std::nullopt : std::optional<size_t>(found - cells.begin());
}

std::optional<size_t> place_named(std::string_view heading) {
  constexpr std::string_view kStart = "column_";
  if (!heading.starts_with(kStart)) return std::nullopt;
  const size_t place = parse_number<uint16_t>(heading.substr(kStart.size())).value_or(0);
  return place > 0 ? std::optional(place - 1) : std::nullopt;
}

// True for "scan.pdf"; false for a heading such as "image.path" or "No.".
bool looks_like_a_file(std::string_view cell) {
  return matches_any(extension_of(cell), {".[a-z][a-z0-9][a-z0-9]"}) && !cell.ends_with(".url");
}

Cells cut_at(const std::string& line, size_t space) {
  return {line.substr(0, space), std::string(trim(line.substr(space)))};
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

std::optional<size_t> group_column_in(const Cells& header) {
  if (header.size() <= 2) return std::nullopt;
  return column_headed(header, {"patientid",     "patient",    "subjectid", "subject", "personid",
                                "participantid", "groupid",    "lesionid",  "caseid",  "specimenid",
                                "studyid",       "slideid",    "waferid",   "partid",  "tileid",
                                "serialnumber",  "sessionid",  "videoid",   "sceneid", "seriesid",
                                "seqid",         "sequenceid", "sequence",  "burstid", "burst"});
}

bool is_path_heading(const std::string& cell) {
  return column_headed({cell}, kPathHeadings).has_value();
}

Cells split_at_first_space(const std::string& line) {
  const size_t space = line.find(' ');
  return space == std::string::npos ? Cells{line} : cut_at(line, space);
}

Cells split_at_space(const std::string& line, Media media, bool has_extension) {
  for (size_t space = 0; (space = line.find(' ', space + 1)) != std::string::npos;) {
    const size_t before = line.rfind(' ', space - 1) + 1;
    if (has_extension_of(media, std::string_view(line).substr(before, space - before)))
      return cut_at(line, space);
  }
  return has_extension || has_extension_of(media, line) ? Cells{line} : split_at_first_space(line);
}

std::string column_by_place(size_t column) { return fmt::format("column_{}", column + 1); }

FileTable::FileTable(std::string_view text, fs::path origin, const TableFormat& format)
    : reader_(with_short_lines(text, origin)),
      origin_(std::move(origin)),
      has_records_(has_records(origin_)),
      media_(format.media),
      path_place_(place_named(format.path_column)) {
  const bool named = !format.path_column.empty();
  // The rows that were passed over, each with the reader that comes to it next.
  std::vector<std::pair<TableReader, TableRow>> above;
  while (above.size() < kMaxTitleRows) {
    TableReader before = reader_;
    std::optional<TableRow> row = next_record();
    if (!row) break;
    const std::optional<size_t> path = path_column_in(*row, format.path_column);
    if (!path) {
      header_ = row->cells;
      above.emplace_back(before, std::move(*row));
      continue;
    }
    // Files of another kind are samples too, if unreadable ones.
    for (; !above.empty() && above.back().second.cells.size() >= std::max<size_t>(*path + 1, 2) &&
           looks_like_a_file(above.back().second.cells[*path]);
         above.pop_back())
      std::tie(before, *row) = above.back();
    header_ = above.empty() ? Cells{} : above.back().second.cells;
    if (!header_.empty() && header_[0].starts_with('#') && path_place_ == 0) header_.clear();
    for (size_t i = 0; i + (header_.size() > 1 ? 1 : 0) < above.size(); ++i)
      titles_.push_back(above[i].second.cells[0]);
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

// Finds the row's path cell; nothing if the row is a title or the header.
std::optional<size_t> FileTable::path_column_in(const TableRow& row,
                                                const std::string& heading) const {
  if (heading.empty()) {
    const std::optional<size_t> files = column_of_files(row.cells, media_);
    return files || header_.size() < 2 ? files : column_headed(header_, kPathHeadings);
  }
  if (const auto headed = column_headed(header_, {heading})) return headed;
  const std::optional<size_t> place = place_named(heading);
  if (!place) return column_of_files(row.cells, media_);
  const bool is_sample = *place < row.cells.size() && !row.cells[0].starts_with('#') &&
                         !row.cells[*place].empty() && !is_path_heading(row.cells[*place]);
  return is_sample ? place : std::nullopt;
}

std::optional<TableRow> FileTable::next_record() {
  std::optional<TableRow> row = reader_.next();
  if (!row) return row;
  if (has_records_) --row->line;
  std::ranges::for_each(row->cells, take_path_from_url);
  if (row->cells.size() > 1) return row;
  row->cells = path_place_ == 1
                   ? split_at_first_space(row->cells[0])
                   : split_at_space(row->cells[0], media_, /*has_extension=*/path_place_ != 0);
  return row;
}

std::optional<TableRow> FileTable::next() {
  std::optional<TableRow> row = next_record();
  if (!row) return row;
  if (row->cells.size() < width_) row->cells.resize(width_);
  for (size_t i = 0; i < row->cells.size(); ++i) {
    const std::string& cell = row->cells[i];
    if (cell.find('\n') == std::string::npos) continue;
    // A note may have several lines, but these are rows between two stray quotes.
    std::string pieces = cell;
    std::ranges::replace(pieces, separator(), '\n');
    const auto names_file = [&](std::string_view piece) {
      return has_extension_of(media_, trim(piece));
    };
    if (i == path_column_ || (width_ == 2 && pieces != cell) ||
        std::ranges::any_of(split(pieces, '\n'), names_file)) {
      throw InputError(
          "{}:{}: a quote that opens here closes only in line {}, and takes in the rows between; "
          "remove both",
          origin_, row->line, row->line + std::ranges::count(cell, '\n'));
    }
  }
  return row;
}

std::optional<size_t> FileTable::find_column(const std::string& heading) const {
  if (const auto column = column_headed(header_, {heading})) return column;
  const std::optional<size_t> place = place_named(heading);
  return place && *place < width_ ? place : std::nullopt;
}

size_t FileTable::column_named(const std::string& heading, std::string_view key) const {
  if (const auto column = find_column(heading)) return *column;
  throw InputError("{} has no column '{}', which {} names; {}", origin_, heading, key,
                   listed_headings(header_));
}

std::vector<size_t> FileTable::other_columns(const TableFormat& format) const {
  std::vector<size_t> columns;
  for (size_t i = header_.size() > 2 && header_[0].empty() ? 1 : 0; i < width_; ++i) {
    if (i != path_column_) columns.push_back(i);
  }
  for (const std::string& heading : {format.group_column, format.split_column}) {
    if (const auto taken = find_column(heading); taken && !heading.empty())
      std::erase(columns, *taken);
  }
  return columns;
}

std::vector<size_t> FileTable::columns_matching(const Cells& patterns) const {
  std::vector<size_t> columns;
  for (const std::string& pattern : patterns) {
    const size_t before = columns.size();
    const std::optional<size_t> named = find_column(pattern);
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
