#include "dataset/detect/class_rule.h"

#include <algorithm>
#include <map>
#include <set>

#include "dataset/names.h"
#include "dataset/sources/walk.h"

namespace trainer {
namespace {

using Folders = std::set<std::string_view>;

// Where the nearest folders only hold files, the classes are above them.
std::optional<ClassRule> rule_above_containers(const Folders& folders) {
  Folders classes;
  bool are_grandparents = true;
  for (const std::string_view folder : folders) {
    std::string_view owner = folder;
    while (is_container_name(file_name_of(owner))) owner = folder_of(owner);
    are_grandparents = are_grandparents && owner == folder_of(folder);
    classes.insert(owner);
  }
  if (classes.size() < 2 || classes.contains("")) return std::nullopt;
  const bool are_at_top =
      std::ranges::all_of(classes, [](std::string_view name) { return folder_of(name).empty(); });
  return ClassRule{are_at_top || !are_grandparents ? ClassFrom::kTop : ClassFrom::kGrandparent};
}

// site1/cat and site2/cat are one class, but church/indoor and market/indoor are two.
bool have_same_classes(const std::map<std::string_view, Folders>& by_parent, size_t classes) {
  std::set<std::vector<std::string>> parent_words;
  std::set<std::vector<std::string>> class_words;
  std::set<int64_t> depths;
  size_t fullest = 0;
  for (const auto& [parent, names] : by_parent) {
    parent_words.insert(words_of(parent));
    depths.insert(std::ranges::count(parent, '/') + (parent.empty() ? 0 : 1));
    fullest = std::max(fullest, names.size());
    for (const std::string_view name : names) class_words.insert(words_of(name));
  }
  // Names that differ only in their numbers count within their parent, unless those do too.
  if (parent_words.size() == 1) return true;
  const bool are_counted = class_words.size() == 1 && !class_words.begin()->empty();
  return depths.size() == 1 && fullest == classes && !are_counted;
}

std::optional<ClassRule> rule_of_folders(const Folders& folders) {
  const auto is_container = [](std::string_view folder) {
    return is_container_name(file_name_of(folder));
  };
  if (folders.size() < 2) return std::nullopt;
  if (std::ranges::all_of(folders, is_container)) return rule_above_containers(folders);
  std::map<std::string_view, Folders> by_parent;
  Folders names;
  for (const std::string_view folder : folders) {
    by_parent[folder_of(folder)].insert(file_name_of(folder));
    names.insert(file_name_of(folder));
  }
  // A name that all share tells no classes apart.
  const auto is_shallow = [](const auto& entry) { return folder_of(entry.first).empty(); };
  if (names.size() == 1 && !by_parent.contains("") && std::ranges::all_of(by_parent, is_shallow))
    return ClassRule{ClassFrom::kTop};
  if (by_parent.size() == 1) return ClassRule{ClassFrom::kParent};
  // As cat/ and cat/more/ do.
  if (std::ranges::any_of(by_parent,
                          [&](const auto& entry) { return folders.contains(entry.first); }))
    return ClassRule{ClassFrom::kTop, ClassFrom::kParent};
  if (names.size() == folders.size()) return ClassRule{ClassFrom::kParent, ClassFrom::kTop};
  if (names.size() > 1 && have_same_classes(by_parent, names.size()))
    return ClassRule{ClassFrom::kParent, ClassFrom::kPath};
  return ClassRule{ClassFrom::kPath, ClassFrom::kParent};
}

bool has_classes_in_names(const std::vector<std::string>& paths) {
  std::map<std::string, size_t> sizes;
  for (const std::string& path : paths) ++sizes[class_in(path, ClassFrom::kName)];
  const auto lone =
      std::ranges::count_if(sizes, [](const auto& entry) { return entry.second == 1; });
  const auto is_no_class = [](const auto& entry) {
    return entry.first.empty() || split_named_by(entry.first);
  };
  const auto odd = std::ranges::count_if(sizes, is_no_class);
  return sizes.size() > 1 && 10 * lone <= std::ssize(paths) && !sizes.contains("") &&
         2 * odd < std::ssize(sizes);
}

}  // namespace

std::optional<ClassRule> guess_class_rule(const std::vector<std::string>& paths) {
  Folders folders;
  for (const std::string& path : paths) folders.insert(folder_of(path));
  folders.erase("");
  if (const std::optional<ClassRule> rule = rule_of_folders(folders)) return rule;
  return has_classes_in_names(paths) ? std::optional(ClassRule{ClassFrom::kName}) : std::nullopt;
}

}  // namespace trainer
