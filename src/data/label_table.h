#pragma once

#include <array>
#include <optional>

#include "core/label_kind.h"
#include "trainer/config/choices.h"
#include "trainer/core/error.h"
#include "trainer/data/image_folder.h"

// Tables of files and their labels, for every task. docs/data.md describes them.
namespace trainer {

/// The files are there, but nothing says what they show.
class NoLabelsError : public InputError {
 public:
  using InputError::InputError;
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
  SplitNames split_names = usual_split_names();
  /// Unset: all rows.
  std::optional<Split> split{};
};

/// The decoded text of a table, within the limit for one.
std::string read_table_text(const fs::path& file);

bool table_has_column(const fs::path& file, const TableFormat& format, const std::string& heading);

/// Which splits the format's split_column names. Throws InputError, as all of these do.
std::array<bool, 3> splits_in_table(std::string_view text, const fs::path& origin,
                                    const TableFormat& format);

/// The classes are `classes` if there are any, else those that the table has.
LabelledSamples parse_table(std::string_view text, const fs::path& origin,
                            const TableFormat& format, ClassNames classes = {});

/// Also finds below which of `roots` the paths start, and any extension that they lack.
LabelledSamples read_table(const fs::path& file, const std::vector<fs::path>& roots,
                           const TableFormat& format, ClassNames classes = {});

}  // namespace trainer
