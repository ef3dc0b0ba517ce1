#include "dataset/detect/split_folders.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "dataset/names.h"

namespace trainer {
namespace {

struct FolderFacts {
  /// Counts the files at any depth below the folder.
  int64_t files = 0;
  bool holds_files = false;
  std::set<std::string_view> children{};
};

using FolderTree = std::map<std::string_view, FolderFacts>;
using NamedFolders = std::array<std::vector<std::string_view>, 3>;

FolderTree folder_tree(const std::vector<std::string>& files) {
  std::map<std::string_view, int64_t> counts;
  for (const std::string& file : files) ++counts[folder_of(file)];
  FolderTree tree{{"", {}}};
  for (const auto& [holder, count] : counts) {
    std::string_view folder = holder;
    tree[folder].holds_files = true;
    for (; !folder.empty(); folder = folder_of(folder)) {
      tree[folder].files += count;
      tree[folder_of(folder)].children.insert(folder);
    }
    tree[""].files += count;
  }
  return tree;
}

std::optional<Split> split_of_folder(std::string_view folder) {
  return split_named_by(file_name_of(folder));
}

// Whether the folder holds only split folders, as train_data/ with train/ and val/ does.
bool wraps_splits(const FolderFacts& folder) {
  std::set<std::optional<Split>> splits;
  for (const std::string_view child : folder.children) splits.insert(split_of_folder(child));
  return splits.size() > 1 && !splits.contains(std::nullopt);
}

void collect_named(const FolderTree& tree, std::string_view folder, NamedFolders& named) {
  for (const std::string_view child : tree.at(folder).children) {
    const std::optional<Split> split = split_of_folder(child);
    if (split && !wraps_splits(tree.at(child))) {
      named.at(static_cast<size_t>(*split)).push_back(child);
    } else {
      collect_named(tree, child, named);
    }
  }
}

// A deeper one is usually a second copy of the download, and train_aug/ a rework of train/.
void keep_plainest(std::vector<std::string_view>& folders) {
  const auto oddity = [](std::string_view folder) {
    return std::pair{std::ranges::count(folder, '/'), words_of(file_name_of(folder)).size()};
  };
  if (folders.empty()) return;
  const auto least = oddity(std::ranges::min(folders, {}, oddity));
  std::erase_if(folders, [&](std::string_view folder) { return oddity(folder) != least; });
}

// Beside validation/, evaluation/ is the test.
void tell_evaluation_from_validation(NamedFolders& named) {
  auto& [train, val, test] = named;
  const auto evaluation = std::ranges::partition(val, [](std::string_view folder) {
    return !has_word(file_name_of(folder), {"eval", "evaluation"});
  });
  if (evaluation.size() == val.size()) return;
  if (test.empty()) test.assign(evaluation.begin(), evaluation.end());
  val.erase(evaluation.begin(), evaluation.end());
}

// bullet_train/ and test_tube/ are classes, and so is train/ beside car/.
bool are_splits(const FolderTree& tree, const NamedFolders& named, Split split) {
  int64_t inside = 0;
  int plainly_named = 0;
  for (const auto& folders : named) {
    for (const std::string_view folder : folders) inside += tree.at(folder).files;
    plainly_named += !folders.empty() && split_called(file_name_of(folders[0])) ? 1 : 0;
  }
  const auto& own = named.at(static_cast<size_t>(split));
  if (own.empty()) return false;
  const FolderFacts& first = tree.at(own[0]);
  const bool is_plain = split_called(file_name_of(own[0])).has_value();
  if (is_plain && (plainly_named > 1 || split != Split::kTrain || !first.holds_files)) return true;
  const auto kinds =
      std::ranges::count_if(named, [](const auto& folders) { return !folders.empty(); });
  if (kinds > 1 || !first.holds_files) return 2 * inside > tree.at("").files;
  return std::ranges::all_of(tree.at(folder_of(own[0])).children, [&](std::string_view sibling) {
    return split_of_folder(sibling) || !tree.at(sibling).holds_files ||
           has_word(file_name_of(sibling),
                    {"unlabeled", "unlabelled", "extra", "pred", "sample", "samples"});
  });
}

std::string pattern_of(const std::vector<std::string_view>& folders) {
  std::vector<std::string> parts;
  for (const std::string_view first : split(folders[0], '/')) {
    size_t shared = first.size();
    bool differs = false;
    for (const std::string_view folder : folders) {
      const std::string_view other = split(folder, '/')[parts.size()];
      shared = std::min<size_t>(shared, std::ranges::mismatch(first, other).in1 - first.begin());
      differs = differs || other != first;
    }
    parts.push_back(literal_pattern(first.substr(0, shared)) + (differs ? "*" : ""));
  }
  return fmt::format("{}", fmt::join(parts, "/"));
}

// The pattern of dev/ and val/ would take in train/, so only those named as the last stay.
void keep_what_a_pattern_can_name(const FolderTree& tree, std::vector<std::string_view>& folders) {
  const auto takes_in_more = [&] {
    const std::string pattern = pattern_of(folders);
    return std::ranges::any_of(tree, [&](const auto& entry) {
      return std::ranges::count(entry.first, '/') == std::ranges::count(folders[0], '/') &&
             !entry.first.empty() && !std::ranges::binary_search(folders, entry.first) &&
             matches(std::string(entry.first), pattern);
    });
  };
  if (folders.size() < 2 || !takes_in_more()) return;
  const std::string_view last = folders.back();
  std::erase_if(folders,
                [&](std::string_view one) { return file_name_of(one) != file_name_of(last); });
  if (takes_in_more()) folders = {last};
}

// A lone folder in a split only wraps its classes.
SplitFolder single_folder(const FolderTree& tree, std::string_view folder) {
  const auto wraps = [&](const FolderFacts& facts) {
    return !facts.holds_files && facts.children.size() == 1 &&
           !tree.at(*facts.children.begin()).holds_files;
  };
  while (wraps(tree.at(folder))) folder = *tree.at(folder).children.begin();
  return {std::string(folder), {std::string(folder)}};
}

}  // namespace

bool SplitFolder::holds(std::string_view file) const {
  for (file = folder_of(file); !std::ranges::binary_search(folders, file); file = folder_of(file)) {
    if (file.empty()) return false;
  }
  return true;
}

SplitFolders find_split_folders(const std::vector<std::string>& files,
                                const std::array<std::string, 3>& given) {
  const FolderTree tree = folder_tree(files);
  NamedFolders named;
  collect_named(tree, "", named);
  for (auto& folders : named) keep_plainest(folders);
  tell_evaluation_from_validation(named);
  SplitFolders splits;
  for (size_t i = 0; i < splits.size(); ++i) {
    std::vector<std::string_view> folders = named.at(i);
    if (!are_splits(tree, named, static_cast<Split>(i))) continue;
    std::ranges::sort(folders);
    keep_what_a_pattern_can_name(tree, folders);
    splits.at(i) = folders.size() == 1
                       ? single_folder(tree, folders[0])
                       : SplitFolder{pattern_of(folders), {folders.begin(), folders.end()}};
  }
  for (size_t i = 0; i < splits.size(); ++i) {
    const std::string folder = (fs::path(given.at(i)) / "").lexically_normal().parent_path();
    if (folder.empty() || !tree.contains(folder)) continue;
    for (std::optional<SplitFolder>& other : splits) {
      if (other && other->key == folder) other.reset();
    }
    splits.at(i) = SplitFolder{folder, {folder}};
  }
  const auto is_scored = [&](const std::string& file) {
    return (splits[1] && splits[1]->holds(file)) || (splits[2] && splits[2]->holds(file));
  };
  if (!splits[0]) {
    std::vector<std::string> rest;
    std::ranges::remove_copy_if(files, std::back_inserter(rest), is_scored);
    // A download of one split is all there is to train on.
    if (rest.empty()) splits = {};
    const std::string top(common_folder(rest.empty() ? files : rest));
    splits[0] = SplitFolder{top, {top}};
  }
  for (const std::string& file : files) {
    for (size_t i = splits.size(); i-- > 0;) {
      std::optional<SplitFolder>& split = splits.at(i);
      if (!split || !split->holds(file)) continue;
      const auto depth = std::ranges::count(split->folders[0], '/');
      split->paths.push_back(split->folders.size() > 1
                                 ? without_folder_at(file, depth)
                                 : file.substr(split->key.size() + (split->key.empty() ? 0 : 1)));
      break;
    }
  }
  return splits;
}

}  // namespace trainer
