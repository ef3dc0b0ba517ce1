#include "dataset/sources/label_table.h"

#include <algorithm>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/folder_labels.h"
#include "dataset/sources/label_collector.h"
#include "dataset/sources/row_files.h"
#include "dataset/sources/row_splits.h"

namespace trainer {
namespace {

[[noreturn]] void refuse_row(const FileTable& table, TableRow row) {
  while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  throw InputError(
      "{}:{}: found '{}', expected {} cells with a file's path and its label; quote a cell that "
      "holds the separator. data_loader.blank_label=ignore leaves out rows without a label",
      table.origin(), row.line,
      to_valid_utf8(fmt::format("{}", fmt::join(row.cells, "', '")).substr(0, 200)), table.width());
}

// One pass over a table's rows.
class RowReader {
 public:
  RowReader(std::string_view text, const fs::path& origin, const TableFormat& format)
      : table_(text, origin, format), format_(format) {
    if (format.split) splits_.emplace(table_, format);
    group_ = format.group_column.empty()
                 ? usual_group_column()
                 : table_.column_named(format.group_column, "data_loader.group_column");
    if (format.split.value_or(Split::kTrain) != Split::kTrain) return;  // training has counted them
    // The heading of a single column is no title.
    for (const std::string& title : table_.titles()) {
      if (table_.titles().size() > 1 || table_.header().size() > 1 || words_of(title).size() > 1)
        left_out_.add("lines above the first row", fmt::format("'{}'", title));
    }
  }

  bool has_labels_in_paths() const {
    return format_.class_from != ClassFrom::kUnset && format_.kind == LabelKind::kClass &&
           format_.label_columns.empty() && !label_column_in(table_.header());
  }

  void require_a_label(const ClassNames& classes) const {
    if (has_labels_in_paths()) return;
    const LabelCollector labels(table_, format_, classes);
    FileTable ahead = table_;
    LeftOut unheard;
    std::optional<TableRow> row = next_of_split(ahead, unheard);
    while (row && !labels.has_label(*row)) row = next_of_split(ahead, unheard);
    if (!row) throw NoLabelsError("{} has paths, but no labels beside them", table_.origin());
  }

  /// With `files`, the paths are those that it finds. Labels that are in the paths are left unset.
  LabelledSamples read(ClassNames classes, const RowFiles* files = nullptr) {
    std::optional<LabelCollector> labels;
    if (!has_labels_in_paths()) labels.emplace(table_, format_, std::move(classes));
    SampleList list;
    std::optional<bool> has_extensions;
    while (std::optional<TableRow> row = next_of_split(table_, left_out_)) {
      std::string& path = row->cells[table_.path_column()];
      if (!has_extensions) has_extensions = has_extension_of(format_.media, path);
      if (labels && labels->is_unlabelled(*row)) {
        left_out_.add("rows without a label", place_of(*row));
        continue;
      }
      // A total, or the header once more, would otherwise become a sample.
      if ((labels && !labels->fits(*row)) || path.empty() ||
          (has_extensions == true && path.find('.') == std::string::npos))
        refuse_row(table_, *row);
      std::ranges::replace(path, '\\', '/');
      if (files != nullptr && !locate(*row, *files)) continue;
      if (group_) list.groups.push_back(group_of(*row, *group_));
      if (labels) list.labels.push_back(labels->add(*row));
      list.paths.push_back(std::move(path));
    }
    if (list.paths.empty())
      throw NoLabelsError("no row of {} labels a file of this split", table_.origin());
    return labels ? labels->finish(std::move(list)) : LabelledSamples{{}, std::move(list)};
  }

  const LeftOut& left_out() const { return left_out_; }

 private:
  static std::string place_of(const TableRow& row) { return fmt::format("line {}", row.line); }

  std::optional<TableRow> next_of_split(FileTable& rows, LeftOut& left_out) const {
    std::optional<TableRow> row = rows.next();
    for (; row && splits_; row = rows.next()) {
      const std::optional<Split> split = splits_->of(*row);
      if (split == format_.split) break;
      if (!split && format_.split == Split::kTrain)
        left_out.add("rows of no split that is used", place_of(*row));
    }
    return row;
  }

  std::optional<size_t> usual_group_column() const {
    const std::optional<size_t> column = group_column_in(table_.header());
    if (!column || *column == table_.path_column() ||
        column_headed(format_.label_columns, {table_.header()[*column]}))
      return std::nullopt;
    return column;
  }

  const std::string& group_of(const TableRow& row, size_t column) const {
    if (!row.cells[column].empty()) return row.cells[column];
    if (format_.group_column.empty()) return row.cells[table_.path_column()];
    throw InputError("{}:{}: the column '{}' is blank", table_.origin(), row.line,
                     format_.group_column);
  }

  // Puts the file's path into the row. False if the row is left out.
  bool locate(TableRow& row, const RowFiles& files) {
    std::string& path = row.cells[table_.path_column()];
    std::optional<std::string> found = files.find(path, row.cells);
    if (!found && format_.skip_missing) {
      left_out_.warn("rows whose file is missing", fmt::format("{}, '{}'", place_of(row), path));
      return false;
    }
    path = found ? std::move(*found) : files.expected(path);
    if (format_.ignored.patterns.empty() && format_.within.empty()) return true;
    const fs::path file = (files.root() / path).lexically_normal();
    if (format_.ignored.covers(file)) {
      left_out_.add("rows whose file data_loader.ignore names", place_of(row));
      return false;
    }
    if (!found && format_.purpose == Split::kTrain) return true;  // so that it is reported
    return is_within(file.native(), format_.within.lexically_normal().native());
  }

  FileTable table_;
  const TableFormat& format_;
  std::optional<RowSplits> splits_;
  std::optional<size_t> group_;
  LeftOut left_out_;
};

// The paths of the split's rows, as they are written.
std::vector<std::string> path_cells(std::string_view text, const fs::path& origin,
                                    const TableFormat& format) {
  FileTable table(text, origin, format);
  const auto splits =
      format.split ? std::optional<RowSplits>(std::in_place, table, format) : std::nullopt;
  std::vector<std::string> cells;
  while (std::optional<TableRow> row = table.next()) {
    if (!splits || splits->of(*row) == format.split)
      std::ranges::replace(cells.emplace_back(std::move(row->cells[table.path_column()])), '\\',
                           '/');
  }
  return cells;
}

}  // namespace

bool table_has_column(const fs::path& file, const TableFormat& format, const std::string& heading) {
  return column_headed(FileTable(read_table_text(file), file, format).header(), {heading})
      .has_value();
}

std::array<bool, 3> splits_in_table(std::string_view text, const fs::path& origin,
                                    const TableFormat& format) {
  FileTable table(text, origin, format);
  const RowSplits splits(table, format);
  std::array<bool, 3> found{};
  while (const std::optional<TableRow> row = table.next()) {
    if (const std::optional<Split> split = splits.of(*row))
      found.at(static_cast<size_t>(*split)) = true;
  }
  return found;
}

LabelledSamples parse_table(std::string_view text, const fs::path& origin,
                            const TableFormat& format, ClassNames classes) {
  RowReader rows(text, origin, format);
  rows.require_a_label(classes);
  return rows.read(std::move(classes));
}

LabelledSamples read_table(const fs::path& file, const std::vector<fs::path>& roots,
                           const TableFormat& format, ClassNames classes) {
  const std::string text = read_table_text(file);
  RowReader rows(text, file, format);
  rows.require_a_label(classes);
  const RowFiles files(file, roots, format, path_cells(text, file, format));
  LabelledSamples data = rows.read(classes, &files);
  rows.left_out().log(file);
  data.samples.root = files.root();
  if (!rows.has_labels_in_paths()) return data;
  // The split's folder is where its paths part.
  const bool counts_from_top =
      format.class_from == ClassFrom::kTop || format.class_from == ClassFrom::kPath;
  const std::string top(counts_from_top ? common_folder(data.samples.paths) : "");
  return label_by_path(std::move(data.samples), std::move(classes), [&](std::string_view path) {
    return counts_from_top
               ? class_in(path.substr(top.empty() ? 0 : top.size() + 1), format.class_from)
               : class_in((files.root() / path).native(), format.class_from);
  });
}

bool is_label_heading(std::string_view cell) {
  return label_column_in({std::string(cell)}).has_value();
}

}  // namespace trainer
