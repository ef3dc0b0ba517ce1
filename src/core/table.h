#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainer {

struct TableRow {
  int line;
  /// The cells are unquoted and trimmed, and trailing empty ones are dropped.
  std::vector<std::string> cells;
};

/// The rows of decoded text whose cells are separated by commas, semicolons, tabs or bars, and may
/// be quoted. Blank rows are passed over. A quote that never closes is an ordinary character.
class TableReader {
 public:
  /// Finds the separator from the first rows. `text` must outlive this.
  explicit TableReader(std::string_view text);

  std::optional<TableRow> next();
  char separator() const { return separator_; }

 private:
  TableReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}
  std::string take_cell();

  std::string_view rest_;
  char separator_ = '\n';
  int line_ = 0;
  /// The number of cells in the latest row, counting empty ones.
  size_t cells_written_ = 0;
};

/// The first cell of a line that begins with a quote, without its quotes. Any other line stays
/// whole.
std::string unquoted(std::string_view line);

/// The number in "3" or, as pandas and spreadsheets may write it, "3.0".
std::optional<int> whole_number(std::string_view cell);

/// A cell to write: quoted, and with an apostrophe before what a spreadsheet would take for a
/// formula.
std::string csv_text(std::string_view text);
/// Takes that apostrophe off a cell that was read.
std::string text_in(const std::string& cell);

}  // namespace trainer
