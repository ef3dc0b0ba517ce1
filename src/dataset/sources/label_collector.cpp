#include "dataset/sources/label_collector.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/text.h"
#include "dataset/sources/label_cells.h"

namespace trainer {
namespace {

// Read as tags, the 0 and 1 of such a column would be taken for the indices of classes.
bool heads_a_class(const FileTable& table, size_t column, const ClassNames& classes) {
  const Cells& header = table.header();
  return column < header.size() && std::ranges::count(classes, header[column]) > 0 &&
         label_column_in(header) != column;
}

// For each path, the first index that has it.
std::vector<int32_t> first_mentions(const std::vector<std::string>& paths) {
  std::vector<std::pair<size_t, int32_t>> order(paths.size());
  for (int32_t i = 0; i < std::ssize(paths); ++i)
    order[i] = {std::hash<std::string>{}(paths[i]), i};
  std::ranges::sort(order, [&](const auto& a, const auto& b) {
    return std::tie(a.first, paths[a.second], a.second) <
           std::tie(b.first, paths[b.second], b.second);
  });
  std::vector<int32_t> firsts(paths.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const int32_t index = order[i].second;
    const bool repeats =
        i > 0 && order[i - 1].first == order[i].first && paths[order[i - 1].second] == paths[index];
    firsts[index] = repeats ? firsts[order[i - 1].second] : index;
  }
  return firsts;
}

// A file that is in several rows becomes one sample, with the tags of them all.
void merge_repeated_paths(SampleList& samples, LabelRows& rows) {
  const std::vector<int32_t> firsts = first_mentions(samples.paths);
  std::vector<int32_t> order(firsts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int32_t row) { return firsts[row]; });

  LabelRows merged{.width = rows.width};
  merged.tags.reserve(rows.tags.size());
  size_t kept = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    std::ranges::copy(rows.tags_of(order[i]), std::back_inserter(merged.tags));
    const int32_t first = firsts[order[i]];
    if (i + 1 < order.size() && firsts[order[i + 1]] == first) continue;
    const auto own = merged.tags.begin() + merged.starts.back();
    std::sort(own, merged.tags.end());
    merged.tags.erase(std::unique(own, merged.tags.end()), merged.tags.end());
    merged.starts.push_back(std::ssize(merged.tags));
    std::swap(samples.paths[kept], samples.paths[first]);
    if (!samples.groups.empty()) std::swap(samples.groups[kept], samples.groups[first]);
    ++kept;
  }
  samples.paths.resize(kept);
  samples.labels.resize(kept);
  if (!samples.groups.empty()) samples.groups.resize(kept);
  rows = std::move(merged);
}

}  // namespace

LabelCollector::LabelCollector(const FileTable& table, const TableFormat& format,
                               ClassNames classes)
    : table_(table),
      format_(format),
      classes_(std::move(classes)),
      columns_(table.label_columns(format, classes_)),
      form_(format.kind == LabelKind::kClass ? Form::kClass : Form::kNumbers),
      rows_{.kind = format.kind} {
  if (format.kind == LabelKind::kTags) {
    const bool one_cell = columns_.size() == 1 && !heads_a_class(table, columns_[0], classes_);
    form_ = one_cell ? Form::kTagCell : Form::kFlags;
  }
  if (form_ == Form::kClass && columns_.size() > 1) form_ = Form::kOneHot;
  if (form_ == Form::kFlags || form_ == Form::kNumbers) name_columns();
}

void LabelCollector::name_columns() {
  const Cells& header = table_.header();
  ClassNames names;
  for (const size_t column : columns_) {
    const bool headed = header.size() > std::max<size_t>(column, 1) && !header[column].empty();
    names.push_back(headed ? header[column] : column_by_place(column));
  }
  if (std::set(names.begin(), names.end()).size() < names.size())
    throw InputError("{} has two columns of labels under one heading", table_.origin());
  const bool agrees = header.size() > 1 ? names == classes_ : names.size() == classes_.size();
  if (classes_.empty()) {
    classes_ = std::move(names);
  } else if (!agrees) {
    throw InputError("{} has the columns {}, but the labels of training are {}", table_.origin(),
                     to_valid_utf8(fmt::format("{}", names).substr(0, 200)),
                     to_valid_utf8(fmt::format("{}", classes_).substr(0, 200)));
  }
}

bool LabelCollector::has_label(const TableRow& row) const {
  return std::ranges::any_of(columns_, [&](size_t column) { return !row.cells[column].empty(); });
}

bool LabelCollector::is_unlabelled(const TableRow& row) const {
  if (format_.kind != LabelKind::kClass) return false;
  const std::string& cell = row.cells[columns_[0]];
  if (form_ == Form::kOneHot) return format_.blank == CellMeaning::kIgnore && !has_label(row);
  return (format_.blank == CellMeaning::kIgnore && is_blank_cell(cell)) ||
         (format_.uncertain == CellMeaning::kIgnore && flag_in(cell) == -1);
}

bool LabelCollector::fits(const TableRow& row) const {
  if (form_ == Form::kClass && !has_label(row)) return false;
  return row.cells.size() == table_.width() ||
         (form_ == Form::kTagCell && columns_[0] + 1 == table_.width());
}

int32_t LabelCollector::number_of(const std::string& label, const TableRow& row) {
  const int32_t number = numbers_(label);
  if (number == std::ssize(first_places_))
    first_places_.push_back(
        fmt::format("{}:{}: {}", table_.origin(), row.line, row.cells[table_.path_column()]));
  return number;
}

void LabelCollector::refuse(const TableRow& row, int32_t index, std::string_view expected) const {
  throw InputError("{}:{}: found '{}' in the column '{}', expected {}", table_.origin(), row.line,
                   to_valid_utf8(row.cells[columns_[index]].substr(0, 200)), classes_[index],
                   expected);
}

int32_t LabelCollector::add_class(const TableRow& row) {
  std::string label = row.cells[columns_[0]];
  if (!format_.separator.empty()) label = trim(label.substr(0, label.find(format_.separator)));
  const auto is_number = [](const std::string& name) { return whole_number(name).has_value(); };
  if (const std::optional<int> number = whole_number(label);
      number && format_.first_label > 0 && !classes_.empty() && !is_number(classes_[0]))
    label = std::to_string(int64_t{*number} - format_.first_label);
  return number_of(label, row);
}

int32_t LabelCollector::add_one_hot(const TableRow& row) {
  std::vector<size_t> marked;
  for (const size_t column : columns_) {
    if (!is_blank_cell(row.cells[column]) && flag_in(row.cells[column]) != 0)
      marked.push_back(column);
  }
  if (marked.size() != 1 || flag_in(row.cells[marked[0]]) != 1) {
    throw InputError(
        "{}:{}: classification takes one 1 in the {} columns of data_loader.label_columns, and "
        "otherwise 0; set task to multilabel or regression",
        table_.origin(), row.line, columns_.size());
  }
  const Cells& header = table_.header();
  return number_of(marked[0] < header.size() ? header[marked[0]] : column_by_place(marked[0]), row);
}

void LabelCollector::add_flag(const TableRow& row, int32_t index) {
  const std::string& cell = row.cells[columns_[index]];
  const std::optional<int> flag = flag_in(cell);
  if (flag == 0) return;
  if (!flag && !is_blank_cell(cell))
    refuse(row, index, "0 or 1; data_loader.label_columns says which columns are labels");
  const CellMeaning meaning =
      flag == 1 ? CellMeaning::kPositive : (flag ? format_.uncertain : format_.blank);
  if (meaning == CellMeaning::kRefuse) {
    refuse(row, index,
           fmt::format("0 or 1; set data_loader.{}_label to negative, positive or ignore",
                       flag ? "uncertain" : "blank"));
  }
  if (meaning == CellMeaning::kPositive) rows_.tags.push_back(index);
  if (meaning == CellMeaning::kIgnore) rows_.tags.push_back(~index);
}

void LabelCollector::add_number(const TableRow& row, int32_t index) {
  const std::string& cell = row.cells[columns_[index]];
  const std::optional<double> number = number_in(cell, table_.separator());
  if (!number && !is_blank_cell(cell))
    refuse(row, index, "a number such as -1.5, without a unit or a thousands separator");
  if (!number && format_.blank != CellMeaning::kIgnore)
    refuse(row, index, "a number; data_loader.blank_label=ignore leaves such cells out");
  rows_.values.push_back(number.value_or(NAN));
}

int32_t LabelCollector::add(const TableRow& row) {
  if (form_ == Form::kClass) return add_class(row);
  if (form_ == Form::kOneHot) return add_one_hot(row);
  if (form_ == Form::kTagCell) {
    const size_t cells = 1 + row.cells.size() - table_.width();
    for (const std::string& cell : std::span(row.cells).subspan(columns_[0], cells)) {
      if (is_blank_cell(cell)) continue;
      for (const std::string_view tag : tags_in(cell, format_.separator))
        rows_.tags.push_back(number_of(std::string(tag), row));
    }
  }
  for (int32_t i = 0; i < std::ssize(columns_); ++i) {
    if (form_ == Form::kFlags) add_flag(row, i);
    if (form_ == Form::kNumbers) add_number(row, i);
  }
  if (format_.kind == LabelKind::kTags) rows_.starts.push_back(std::ssize(rows_.tags));
  return added_++;
}

LabelledSamples LabelCollector::finish(SampleList samples) {
  const bool has_rows = format_.kind != LabelKind::kClass;
  if (!has_rows || form_ == Form::kTagCell) {
    const std::vector<int32_t> indices =
        numbers_.indices_in(classes_, /*numbers_may_index=*/true,
                            [&](int32_t number) { return first_places_[number]; });
    for (int32_t& number : has_rows ? rows_.tags : samples.labels) number = indices[number];
  }
  if (classes_.empty()) throw NoLabelsError("{} has no tag in any row", table_.origin());
  rows_.width = std::ssize(classes_);
  if (form_ == Form::kTagCell) merge_repeated_paths(samples, rows_);
  if (has_rows) samples.rows = std::make_shared<LabelRows>(std::move(rows_));
  return {std::move(classes_), std::move(samples)};
}

}  // namespace trainer
