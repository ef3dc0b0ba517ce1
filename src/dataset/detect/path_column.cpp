#include "dataset/detect/path_column.h"

#include <algorithm>
#include <set>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/foreign_files.h"

namespace trainer {
namespace {

constexpr size_t kRowsSearchedForPaths = 200;
constexpr size_t kColumnsSearchedForPaths = 32;

// What speaks for one column being that of the paths.
struct PathEvidence {
  std::string heading{};
  std::string example{};
  int64_t cells = 0;
  int64_t file_names = 0;
  int64_t urls = 0;
  /// Cells such as "a3f9": one word, and no number or time.
  std::set<std::string> codes{};

  // Of the cells that name a file that is there.
  std::set<int32_t> files{};
  int64_t found = 0;
  int64_t whole = 0;
  int64_t weight = 0;
  bool has_extensions = false;
  bool has_letters = false;

  bool is_headed() const { return is_path_heading(heading); }
  /// Whether the column is plainly meant to name files.
  bool is_strong() const {
    return 2 * file_names > cells ||
           (is_headed() && to_lower(heading) != "id" && 2 * std::ssize(codes) > cells);
  }
  bool is_plausible(int64_t rows) const {
    const int64_t needed_fifths = has_letters || is_headed() ? 1 : 4;
    return found > 0 && (has_extensions ||
                         (5 * found >= needed_fifths * rows && 8 * std::ssize(files) >= found));
  }
  /// Numbers name some files by chance, and so lose a tie.
  auto rank() const {
    return std::tuple{has_extensions, has_letters || is_headed(), weight, is_headed()};
  }

  /// Whether `other` would name the files, were they there, and this matches only by chance.
  bool yields_to(const PathEvidence& other) const {
    if (has_extensions || other.found > 0) return false;
    const bool is_loose = 2 * whole < found;
    // Downloads are often saved under their rows' numbers.
    if (other.is_strong()) return is_loose || (!has_letters && other.urls == 0);
    return is_loose && !has_letters && other.cells > 4 &&
           std::ssize(other.codes) >= other.cells - 1;
  }
};

PathEvidence weigh_column(std::vector<Cells>& rows, size_t column, Media media,
                          const FileIndex& index) {
  PathEvidence seen;
  for (Cells& row : rows) {
    if (column >= row.size() || row[column].empty()) continue;
    std::string& cell = row[column];
    if (&row == rows.data()) seen.heading = cell;
    seen.urls += is_url(cell) ? 1 : 0;
    take_path_from_url(cell);
    seen.example = cell;
    ++seen.cells;
    seen.file_names += has_extension_of(media, cell) || is_foreign_photo(cell) ? 1 : 0;
    if (!parse_number<double>(cell) && cell.find_first_of(" :") == std::string::npos)
      seen.codes.insert(cell);

    const FileIndex::Match match = index.find(cell, {.cells = row});
    if (match.files.empty() ||
        (!match.is_whole && match.files.size() > 1 && cell.find('/') == std::string::npos))
      continue;
    ++seen.found;
    seen.whole += match.is_whole ? 1 : 0;
    if (seen.files.insert(match.files[0]).second) seen.weight += match.is_whole ? 2 : 1;
    seen.has_extensions = seen.has_extensions || has_extension_of(media, cell);
    seen.has_letters = seen.has_letters || !whole_number(cell);
  }
  return seen;
}

}  // namespace

std::vector<Cells> first_rows(std::string_view text, const fs::path& origin, Media media,
                              const FileIndex& index) {
  std::vector<Cells> rows;
  TableReader reader(with_short_lines(text, origin));
  for (auto row = reader.next(); row && rows.size() < kRowsSearchedForPaths; row = reader.next()) {
    if (row->cells[0].starts_with('#')) continue;
    if (row->cells.size() == 1)
      row->cells = split_at_space(row->cells[0], media, /*has_extension=*/false);
    // An id and then the path, unless a file's name has that space.
    if (row->cells.size() == 1 && !index.find(row->cells[0], {}).is_whole)
      row->cells = split_at_first_space(row->cells[0]);
    for (std::string& cell : row->cells) std::ranges::replace(cell, '\\', '/');
    rows.push_back(std::move(row->cells));
  }
  return rows;
}

size_t column_of_paths(std::vector<Cells>& rows, const fs::path& origin, const DataTree& tree,
                       const FileIndex& index) {
  std::vector<PathEvidence> columns;
  std::optional<size_t> best;
  for (size_t i = 0; i < kColumnsSearchedForPaths; ++i) {
    const PathEvidence& column = columns.emplace_back(weigh_column(rows, i, tree.media, index));
    if (column.is_plausible(std::ssize(rows)) && (!best || column.rank() > columns[*best].rank()))
      best = i;
  }
  const auto failed = std::ranges::find_if(columns, [&](const PathEvidence& column) {
    return best ? columns[*best].yields_to(column) : column.is_strong();
  });
  if (failed != columns.end()) {
    throw OtherFilesError(
        "{} names files such as '{}', and none of them is there{}", origin,
        to_valid_utf8(failed->example.substr(0, 200)),
        best && columns[*best].whole > 0
            ? fmt::format(". If a file is named after its cell in column {0}, such as '{1}', add "
                          "data_loader.path_column={2}",
                          *best + 1, to_valid_utf8(columns[*best].example),
                          words_of(columns[*best].heading).empty()
                              ? column_by_place(*best)
                              : shell_word(columns[*best].heading))
            : "");
  }
  if (!best) throw NoLabelsError("{} has no column that names the files", origin);
  return *best;
}

}  // namespace trainer
