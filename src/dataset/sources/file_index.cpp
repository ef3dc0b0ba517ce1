#include "dataset/sources/file_index.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/foreign_files.h"
#include "dataset/sources/walk.h"

namespace trainer {
namespace {

// More files of one name are a tie without a closer look, which would make a table quadratic.
constexpr size_t kMaxCompared = 64;
constexpr const char* kNumerals = "0123456789";

// The slash goes first, so that the paths with one tail are neighbours.
bool less_backwards(std::string_view left, std::string_view right) {
  return std::ranges::lexicographical_compare(
      std::views::reverse(left), std::views::reverse(right),
      [](char a, char b) { return std::pair{a != '/', a} < std::pair{b != '/', b}; });
}

// "42" for image_00042.
std::string_view number_at_end(std::string_view stem) {
  const std::string_view digits = stem.substr(stem.find_last_not_of(kNumerals) + 1);
  return digits.empty() ? digits
                        : digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

bool is_numeral(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kNumerals) == std::string_view::npos;
}

// How many of the path's folders, and of the numbers in its name, are cells of the row.
int64_t shared_with_row(std::string_view path, std::span<const std::string> cells) {
  int64_t shared = 0;
  for (const std::string_view folder : split(folder_of(path), '/'))
    shared += std::ranges::count(cells, folder);
  for (const std::string_view piece : split(stem_of(path), '_')) {
    if (is_numeral(piece)) shared += std::ranges::count(cells, number_at_end(piece));
  }
  return shared;
}

// Label Studio puts eight hex digits before the name of an upload, and keeps only some of its
// marks.
bool is_upload(std::string_view cell) {
  const std::string_view name = file_name_of(cell);
  return cell.find("upload/") != std::string_view::npos && name.size() > 9 &&
         name.find_first_not_of("0123456789abcdef") == 8 && name[8] == '-';
}

std::string as_uploaded(std::string_view stem) {
  std::string name(stem);
  std::ranges::replace(name, ' ', '_');
  std::erase_if(name, [](unsigned char c) {
    return std::ispunct(c) != 0 && c != '_' && c != '-' && c != '.';
  });
  return name;
}

template <class Key, class Less = std::less<>>
std::vector<int32_t> order_by(size_t count, Key key_of, Less less = {}) {
  std::vector<std::pair<std::string_view, int32_t>> keyed(count);
  for (int32_t i = 0; i < std::ssize(keyed); ++i) keyed[i] = {key_of(i), i};
  std::ranges::stable_sort(keyed, less, [](const auto& entry) { return entry.first; });
  std::vector<int32_t> order(count);
  std::ranges::transform(keyed, order.begin(), [](const auto& entry) { return entry.second; });
  return order;
}

}  // namespace

FileIndex::FileIndex(const std::vector<std::string>& paths, Media media)
    : paths_(paths), media_(media), reserved_(paths.size()) {
  by_tail_ = order_by(paths.size(), [&](int32_t file) { return bare_path(file); }, less_backwards);
  by_stem_.reserve(paths.size());
  for (const int32_t& file : by_tail_) {
    Files& same = by_stem_[file_name_of(bare_path(file))];
    same = {same.empty() ? &file : same.data(), same.size() + 1};
  }
  std::string_view previous;
  for (const std::string& path : paths) {
    if (folder_of(path) == previous) continue;
    previous = folder_of(path);
    for (const std::string_view name : split(previous, '/')) folder_names_.insert(name);
  }
}

std::string_view FileIndex::bare_path(int32_t file) const {
  return std::string_view(paths_[file]).substr(0, paths_[file].rfind('.'));
}

std::string_view FileIndex::bare_cell(std::string_view cell) const {
  if (has_extension_of(media_, cell) || is_foreign_photo(cell))
    cell = cell.substr(0, cell.rfind('.'));
  while (cell.starts_with('/') || cell.starts_with("./")) cell.remove_prefix(1);
  return cell;
}

FileIndex::Files FileIndex::ending_with(std::string_view tail) const {
  const auto named = by_stem_.find(file_name_of(tail));
  if (named == by_stem_.end()) return {};
  const Files files = named->second;
  if (named->first == tail) return files;
  const auto first = std::ranges::lower_bound(files, tail, less_backwards,
                                              [&](int32_t file) { return bare_path(file); });
  const auto last = std::partition_point(first, files.end(), [&](int32_t file) {
    const std::string_view path = bare_path(file);
    return path == tail || (path.ends_with(tail) && path[path.size() - tail.size() - 1] == '/');
  });
  return {first, last};
}

// A name that every class folder has is told apart by the row's label.
FileIndex::Files FileIndex::narrowed(std::string_view tail, const Hints& hints) const {
  const Files all = ending_with(tail);
  for (size_t i = 0; all.size() > kMaxCompared && i < hints.cells.size(); ++i) {
    const Files fewer = ending_with(fmt::format("{}/{}", hints.cells[i], tail));
    if (!fewer.empty()) return fewer;
  }
  return all;
}

void FileIndex::reserve(std::string_view cell) {
  const Files files = ending_with(bare_cell(cell));
  for (const int32_t file : files.first(std::min(files.size(), kMaxCompared)))
    reserved_[file] = true;
}

std::vector<int32_t> FileIndex::loosely_named(std::string_view name) const {
  const auto stem = [&](int32_t file) { return stem_of(paths_[file]); };
  const auto number = [&](int32_t file) { return number_at_end(stem(file)); };
  std::vector<int32_t> files;
  if (by_name_.empty()) by_name_ = order_by(paths_.size(), stem);
  for (const char separator : {'_', '.', ' ', '-'}) {
    const std::string start = std::string(name) + separator;
    for (auto file = std::ranges::lower_bound(by_name_, std::string_view(start), {}, stem);
         file != by_name_.end() && stem(*file).starts_with(start) && files.size() <= kMaxCompared;
         ++file)
      files.push_back(*file);
  }
  if (!files.empty() || !is_numeral(name)) return files;
  if (by_number_.empty()) by_number_ = order_by(paths_.size(), number);
  const Files same = std::ranges::equal_range(by_number_, number_at_end(name), {}, number);
  return {same.begin(), same.begin() + std::min<ptrdiff_t>(std::ssize(same), kMaxCompared + 1)};
}

std::vector<int32_t> FileIndex::likeliest(Files files, std::string_view cell,
                                          const Hints& hints) const {
  if (files.size() > kMaxCompared) return {files[0], files[1]};
  if (files.size() < 2) return {files.begin(), files.end()};
  std::vector<int32_t> best;
  std::tuple<bool, int, int64_t, bool> highest{};
  for (const int32_t file : files) {
    const std::string& path = paths_[file];
    int of_split = 1;
    for (const std::string_view folder : split(folder_of(path), '/')) {
      const std::optional<Split> named = split_named_by(folder);
      if (named && hints.split && of_split == 1) of_split = named == hints.split ? 2 : 0;
    }
    const std::tuple rank{is_within(path, hints.near), of_split, shared_with_row(path, hints.cells),
                          extension_of(path) == extension_of(cell)};
    if (best.empty() || rank > highest) {
      best = {file};
      highest = rank;
    } else if (rank == highest && best.size() < 2) {
      best.push_back(file);
    }
  }
  return best;
}

FileIndex::Match FileIndex::find(std::string_view cell, const Hints& hints) const {
  std::string_view tail = bare_cell(cell);
  if (tail.empty()) return {};
  if (const Files whole = narrowed(tail, hints); !whole.empty())
    return {likeliest(whole, cell, hints), true};

  // A folder of the cell may be dropped, but one that exists here must be in the file's path.
  std::vector<std::string_view> required;
  const auto best_of = [&](Files found) {
    std::vector<int32_t> files;
    for (const int32_t file : found.first(std::min(found.size(), kMaxCompared + 1))) {
      const std::vector<std::string_view> folders = split(folder_of(paths_[file]), '/');
      const auto has = [&](std::string_view name) { return std::ranges::count(folders, name) > 0; };
      if (!reserved_[file] && std::ranges::all_of(required, has)) files.push_back(file);
    }
    return likeliest(files, cell, hints);
  };
  for (size_t slash = 0; (slash = tail.find('/')) != std::string_view::npos;) {
    if (folder_names_.contains(tail.substr(0, slash)) && slash > 0)
      required.push_back(tail.substr(0, slash));
    tail.remove_prefix(slash + 1);
    if (std::vector<int32_t> files = best_of(narrowed(tail, hints)); !files.empty())
      return {std::move(files)};
  }
  if (is_upload(cell) && tail.size() > 9) {
    if (by_upload_.empty()) {
      for (int32_t file = 0; file < std::ssize(paths_); ++file)
        by_upload_[as_uploaded(stem_of(paths_[file]))].push_back(file);
    }
    required.clear();
    const auto found = by_upload_.find(as_uploaded(tail.substr(9)));
    if (found != by_upload_.end()) return {best_of(found->second)};
  }
  // With its extension, a name is complete.
  if (tail.empty() || has_extension_of(media_, cell) || is_foreign_photo(cell)) return {};
  return {best_of(loosely_named(tail))};
}

}  // namespace trainer
