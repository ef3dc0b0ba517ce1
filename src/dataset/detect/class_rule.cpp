#include "dataset/detect/class_rule.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/walk.h"

namespace trainer {
namespace {

constexpr size_t kMaxStrays = 10;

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

// Takes the files in folders such as no_label/ out of `paths`, and returns those folders.
std::vector<std::string> take_unlabelled(std::vector<std::string>& paths) {
  std::map<std::string, std::string, std::less<>> outermost;
  std::erase_if(paths, [&](const std::string& path) {
    auto known = outermost.find(folder_of(path));
    if (known != outermost.end()) return !known->second.empty();
    known = outermost.try_emplace(std::string(folder_of(path))).first;
    for (std::string_view folder = known->first; !folder.empty(); folder = folder_of(folder)) {
      if (names_unlabelled(file_name_of(folder))) known->second = folder;
    }
    return !known->second.empty();
  });
  std::set<std::string> folders;
  for (const auto& [folder, unlabelled] : outermost) folders.insert(unlabelled);
  folders.erase("");
  return {folders.begin(), folders.end()};
}

// A few files, if they lie apart from the rest: at another depth, or where a project keeps its
// figures.
std::vector<std::string> take_misplaced(std::vector<std::string>& paths) {
  std::map<std::string, size_t, std::less<>> in_folder;
  std::map<int64_t, size_t> at_depth;
  for (const std::string& path : paths) {
    ++in_folder[std::string(folder_of(path))];
    ++at_depth[std::ranges::count(path, '/')];
  }
  const size_t few = std::min(kMaxStrays, (paths.size() - 1) / 4);
  const auto is_misplaced = [&](const std::string& path) {
    const std::string_view folder = folder_of(path);
    const size_t beside = in_folder.find(folder)->second;
    if (beside > (folder.empty() ? few : std::min(few, 2 + paths.size() / 100))) return false;
    return at_depth[std::ranges::count(path, '/')] <= few ||
           matches_any(to_lower(file_name_of(folder)),
                       {"assets", "doc", "docs", "fig", "figs", "figures", "static", "preview*",
                        "readme*"});
  };
  const auto rest = std::ranges::stable_partition(paths, std::not_fn(is_misplaced));
  std::vector<std::string> strays(rest.begin(), rest.end());
  paths.erase(rest.begin(), rest.end());
  return strays;
}

// Among numbered files that begin with their classes, one such as preview.jpg or IMG_1.jpg.
void take_misnamed(std::vector<std::string>& paths, std::vector<std::string>& strays) {
  const auto is_misnamed = [](const std::string& path) {
    return stem_of(path).find_first_of("0123456789") == std::string_view::npos ||
           class_in(path, ClassFrom::kName).empty();
  };
  if (std::cmp_greater(std::ranges::count_if(paths, is_misnamed),
                       std::min(kMaxStrays, (paths.size() + 40) / 50)))
    return;
  std::ranges::copy_if(paths, std::back_inserter(strays), is_misnamed);
  std::erase_if(paths, is_misnamed);
}

}  // namespace

std::optional<ClassRule> guess_class_rule(std::vector<std::string> paths) {
  std::vector<std::string> unlabelled = take_unlabelled(paths);
  if (paths.empty()) return std::nullopt;
  const auto rule_of = [](const std::vector<std::string>& files) {
    Folders folders;
    for (const std::string& path : files) folders.insert(folder_of(path));
    folders.erase("");
    return rule_of_folders(folders);
  };
  std::vector<std::string> strays = take_misplaced(paths);
  std::optional<ClassRule> rule = rule_of(paths);
  if (!rule) {
    take_misnamed(paths, strays);
    if (!has_classes_in_names(paths)) return std::nullopt;
    rule = ClassRule{ClassFrom::kName};
  }

  // What lies a little deeper or higher in a class's folder is of that class.
  std::set<std::string> classes;
  for (const std::string& path : paths) classes.insert(class_in(path, rule->from));
  classes.erase("");
  const auto has_class = [&](const std::string& path) {
    return classes.contains(class_in(path, rule->from));
  };
  const auto is_below_class = [&](const std::string& path) {
    return !has_class(path) && classes.contains(class_in(path, ClassFrom::kTop));
  };
  if (rule->from == ClassFrom::kParent && std::ranges::any_of(strays, is_below_class))
    rule = ClassRule{ClassFrom::kTop, ClassFrom::kParent};
  rule->left_out = std::move(unlabelled);
  std::ranges::remove_copy_if(strays, std::back_inserter(rule->left_out), has_class);
  return rule;
}

}  // namespace trainer
