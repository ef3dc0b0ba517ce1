#pragma once

#include <array>
#include <optional>

#include "core/error.h"
#include "core/label_kind.h"
#include "dataset/sources/image_folder.h"
#include "dataset/sources/table_text.h"
#include "dataset/sources/walk.h"
#include "trainer/config/choices.h"

// Tables of files and their labels, for every task. docs/data.md describes them.
namespace trainer {

/// The files are there, but nothing says what they show.
class NoLabelsError : public InputError {
 public:
  using InputError::InputError;
};

/// The labels are of parts of pictures.
class RegionsError : public NoLabelsError {
 public:
  using NoLabelsError::NoLabelsError;
};

/// The names that stand for each Split.
using SplitNames = std::array<std::vector<std::string>, 3>;

inline SplitNames usual_split_names() {
  return {{{"train"}, {"val", "valid", "validation"}, {"test"}}};
}

/// What the keys say of a table. An empty heading is found by its usual names, or is not used.
struct TableFormat {
  LabelKind kind = LabelKind::kClass;
  Media media = Media::kImages;
  std::string path_column{};
  std::vector<std::string> label_columns{};
  std::string separator{};
  CellMeaning blank = CellMeaning::kRefuse;
  CellMeaning uncertain = CellMeaning::kRefuse;
  std::string group_column{};
  std::string split_column{};
  std::vector<fs::path> split_files{};
  SplitNames split_names = usual_split_names();
  /// Whether rows of splits with other names are left out, rather than refused as slips.
  bool skips_other_splits = false;
  /// If set, only the rows of this split are read.
  std::optional<Split> split{};
  /// Which split the table is read for, if that is known.
  std::optional<Split> purpose{};
  /// If set, only the rows whose files lie in this folder count.
  fs::path within{};
  /// If set, it labels the rows of a table without a column that is named as the labels'.
  ClassFrom class_from = ClassFrom::kUnset;
  int first_label = 0;
  bool skip_missing = false;
  Ignored ignored{};

  bool divides_rows() const { return !split_column.empty() || !split_files.empty(); }
};

bool table_has_column(const fs::path& file, const TableFormat& format, const std::string& heading);

/// Which splits the format gives rows to. Throws InputError, as all of these do.
std::array<bool, 3> splits_in_table(std::string_view text, const fs::path& origin,
                                    const TableFormat& format);

/// Parses a table's text. The classes are `classes` if there are any, else the table's own.
LabelledSamples parse_table(std::string_view text, const fs::path& origin,
                            const TableFormat& format, ClassNames classes = {});

/// Reads a table, finds its rows' files below `roots`, and logs which rows are left out.
LabelledSamples read_table(const fs::path& file, const std::vector<fs::path>& roots,
                           const TableFormat& format, ClassNames classes = {});

/// Whether this is a usual name for a column of labels.
bool is_label_heading(std::string_view cell);

}  // namespace trainer
