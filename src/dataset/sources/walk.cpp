#include "dataset/sources/walk.h"

#include <fnmatch.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/archives/archive.h"
#include "core/faults.h"
#include "core/folders.h"
#include "core/text.h"

namespace trainer {
namespace {

// `above` has the real paths of the folders above, which is how a loop of links is recognised.
void walk_below(const fs::path& folder, const std::string& prefix, const Walk& walk,
                std::vector<fs::path>& above) {
  fs::path real = real_path(folder);
  if (std::ranges::count(above, real) > 0) return;
  std::vector<std::string> names;  // a folder's ends with a slash
  for (FolderEntry& entry : list_folder(folder)) {
    if (is_hidden(entry.name)) continue;
    if (entry.type == fs::file_type::not_found) {
      spdlog::warn("ignoring the broken link {}", folder / entry.name);
    } else if (entry.type != fs::file_type::directory) {
      const bool is_entered = walk.enters_archives &&
                              (is_archive_name(entry.name) || is_parquet_name(entry.name)) &&
                              !look_into_archive(folder / entry.name);
      names.push_back(is_entered ? entry.name + '/' : std::move(entry.name));
    } else if (!is_file(folder / entry.name / "config.yaml")) {
      names.push_back(entry.name + '/');
    }
  }
  if (walk.natural_order) {
    std::ranges::sort(names, natural_less);
  } else {
    std::ranges::sort(names);
  }
  above.push_back(std::move(real));
  for (const std::string& name : names) {
    std::string path = prefix + name;
    if (!name.ends_with('/')) {
      path.shrink_to_fit();
      walk.visit(std::move(path));
    } else if (!walk.enters || walk.enters(path.substr(0, path.size() - 1))) {
      walk_below(folder / name, path, walk, above);
    }
  }
  above.pop_back();
}

}  // namespace

std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view stem_of(std::string_view path) {
  const std::string_view name = file_name_of(path);
  return name.substr(0, name.rfind('.'));
}

std::string extension_of(std::string_view path) {
  return to_lower(file_name_of(path).substr(stem_of(path).size()));
}

bool is_within(std::string_view path, std::string_view folder) {
  return folder.empty() || path == folder ||
         (path.starts_with(folder) && path[folder.size()] == '/');
}

std::string without_folder_at(std::string_view path, int64_t depth) {
  size_t start = 0;
  while (depth-- > 0) start = path.find('/', start) + 1;
  return fmt::format("{}{}", path.substr(0, start), path.substr(path.find('/', start) + 1));
}

std::string_view common_folder(const std::vector<std::string>& paths) {
  std::string_view folder = paths.empty() ? "" : folder_of(paths[0]);
  for (const std::string& path : paths) {
    while (!is_within(path, folder)) folder = folder_of(folder);
  }
  return folder;
}

bool Ignored::names(const fs::path& path) const {
  return std::ranges::any_of(patterns, [&](std::string pattern) {
    if (pattern.ends_with('/')) pattern.pop_back();
    if (pattern.find('/') == std::string::npos)
      return fnmatch(pattern.c_str(), std::string(file_name_of(path.native())).c_str(), 0) == 0;
    const fs::path below = path.lexically_normal().lexically_relative(root.lexically_normal());
    return fnmatch(pattern.c_str() + (pattern[0] == '/' ? 1 : 0), below.c_str(), FNM_PATHNAME) == 0;
  });
}

bool Ignored::covers(const fs::path& path) const {
  if (patterns.empty()) return false;
  fs::path inner = root;
  return std::ranges::any_of(path.lexically_normal().lexically_relative(root.lexically_normal()),
                             [&](const fs::path& part) { return names(inner /= part); });
}

void walk_files(const fs::path& folder, const Walk& walk) {
  std::vector<fs::path> above;
  walk_below(folder, "", walk, above);
}

}  // namespace trainer
