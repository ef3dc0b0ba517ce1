#include "dataset/detect/inner_copies.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/folders.h"
#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sample_list.h"

namespace trainer {
namespace {

constexpr size_t kFilesMatched = 8;
constexpr size_t kMaxNamesakes = 64;
constexpr size_t kFilesCompared = 200;

using TwoFolders = std::pair<std::string_view, std::string_view>;

bool are_same_file(const DataTree& tree, const std::string& one, const std::string& other) {
  const SampleList both{tree.root, {one, other}, {}};
  return size_of_file(both.name(0)) == size_of_file(both.name(1)) &&
         both.glimpse(0) == both.glimpse(1);
}

// The folders below which two files have one path. Two classes may share a picture, so that path
// must have a folder, unless one of the two lies in the other or is named after it.
std::optional<TwoFolders> parting_folders(std::string_view one, std::string_view other) {
  int shared = 0;
  for (; !one.empty() && !other.empty() && file_name_of(one) == file_name_of(other); ++shared) {
    // cells/ and cells/cells/, rather than the top and cells/.
    if (shared > 0 && (is_within(one, other) || is_within(other, one))) break;
    one = folder_of(one);
    other = folder_of(other);
  }
  const auto follows = [](std::string_view copy, std::string_view original) {
    const std::string name = to_lower(copy);
    return is_within(copy, original) ||
           (name.starts_with(to_lower(original)) &&
            matches_any(name.substr(original.size()), {"", "*copy*", "*([0-9])"}));
  };
  if ((shared < 2 && !follows(one, other) && !follows(other, one)) ||
      split_in_path(one) != split_in_path(other))
    return std::nullopt;
  return TwoFolders{one, other};
}

// The files in `folder`, without those of `other` if that lies inside it.
std::vector<std::string_view> files_below(const DataTree& tree, std::string_view folder,
                                          std::string_view other) {
  std::vector<std::string_view> files;
  for (const std::string_view file : tree.files) {
    if (is_within(file, folder) && !(is_within(other, folder) && is_within(file, other)))
      files.push_back(file.substr(folder.empty() ? 0 : folder.size() + 1));
  }
  return files;
}

// How many of the copy's files the original lacks; nothing if it is no copy.
std::optional<size_t> own_files(const DataTree& tree, std::string_view copy,
                                std::string_view original) {
  std::vector<std::string_view> files = files_below(tree, copy, original);
  const std::vector<std::string_view> listed = files_below(tree, original, copy);
  const std::unordered_set originals(listed.begin(), listed.end());
  const size_t own = std::erase_if(files, [&](auto file) { return !originals.contains(file); });
  const auto is_equal = [&](size_t i) {
    return are_same_file(tree, fs::path(copy) / files[i], fs::path(original) / files[i]);
  };
  if (own > 1 || 2 * files.size() <= listed.size() || files.size() < 4 ||
      !std::ranges::all_of(spread_over(files.size(), kFilesCompared), is_equal))
    return std::nullopt;
  return own;
}

std::vector<std::string> patterns_for(const DataTree& tree, std::string_view copy,
                                      std::string_view original) {
  const auto pattern = [](const fs::path& path) { return literal_pattern(("/" / path).native()); };
  if (!is_within(original, copy)) return {pattern(copy)};
  std::set<std::string> patterns;
  for (const std::string_view file : files_below(tree, copy, original))
    patterns.insert(pattern(fs::path(copy) / file.substr(0, file.find('/'))));
  return {patterns.begin(), patterns.end()};
}

}  // namespace

std::vector<std::string> find_inner_copy(const DataTree& tree) {
  std::set<TwoFolders> candidates;
  for (const size_t i : spread_over(tree.files.size(), kFilesMatched)) {
    const std::string& file = tree.files[i];
    size_t namesakes = 0;
    for (const std::string& other : tree.files) {
      if (&other == &file || file_name_of(other) != file_name_of(file)) continue;
      auto folders = parting_folders(file, other);
      if (!folders || ++namesakes > kMaxNamesakes || !are_same_file(tree, file, other)) continue;
      // The deeper one is the copy, if it makes no difference.
      const auto depth = [](std::string_view folder) {
        return std::tuple{std::ranges::count(folder, '/'), folder.size(), folder};
      };
      if (depth(folders->first) < depth(folders->second))
        std::swap(folders->first, folders->second);
      candidates.insert(*folders);
    }
  }
  for (const auto& [deeper, other] : candidates) {
    const std::optional<size_t> in_deeper = own_files(tree, deeper, other);
    if (in_deeper == 0) return patterns_for(tree, deeper, other);
    if (own_files(tree, other, deeper) == 0) return patterns_for(tree, other, deeper);
    if (in_deeper) return patterns_for(tree, deeper, other);
  }
  return {};
}

}  // namespace trainer
