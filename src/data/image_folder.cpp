#include "trainer/data/image_folder.h"

#include <fmt/std.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>
#include <set>

#include "data/label_table.h"
#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

std::string extension_of(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  return dot == std::string_view::npos || path[dot] == '/' ? "" : to_lower(path.substr(dot));
}

struct Walk {
  Media media;
  /// The real paths of the folders above, which is how a link loop is recognised.
  std::vector<fs::path> ancestors{};
  std::vector<std::string> found{};
  std::map<std::string, int64_t> unsupported{};

  void enter(const fs::path& folder, const std::string& prefix) {
    const fs::path real = fs::canonical(folder);
    if (std::ranges::find(ancestors, real) != ancestors.end()) return;
    std::vector<std::string> names;  // a folder's ends with a slash
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      std::string name = entry.path().filename();
      if (is_hidden(name)) continue;
      if (std::error_code error; entry.is_directory(error)) {
        if (!fs::exists(entry.path() / "config.yaml", error)) names.push_back(name + '/');
      } else if (error) {
        spdlog::warn("ignoring the broken link {}", entry.path());
      } else if (has_extension_of(media, name)) {
        names.push_back(std::move(name));
      } else if (matches_any(extension_of(name),
                             {".hei[cf]", ".avif", ".jxl", ".cr[23]", ".nef", ".arw", ".dng"})) {
        ++unsupported[extension_of(name)];
      }
    }
    std::ranges::sort(names, natural_less);
    ancestors.push_back(real);
    for (const std::string& name : names) {
      if (name.ends_with('/')) {
        enter(folder / name, prefix + name);
      } else {
        found.emplace_back(prefix + name).shrink_to_fit();
      }
    }
    ancestors.pop_back();
  }
};

}  // namespace

bool has_extension_of(Media media, std::string_view path) {
  static const std::set<std::string> images{".jpg", ".jpeg", ".jfif", ".png", ".webp",
                                            ".bmp", ".tif",  ".tiff", ".gif"};
  static const std::set<std::string> videos{".mp4", ".m4v", ".mov",  ".mkv", ".webm",
                                            ".avi", ".mpg", ".mpeg", ".ts",  ".mts",
                                            ".flv", ".wmv", ".ogv",  ".3gp", ".gif"};
  return (media == Media::kImages ? images : videos).contains(extension_of(path));
}

bool is_hidden(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

std::string class_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  const std::string_view folder = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  return std::string(folder.substr(folder.rfind('/') + 1));
}

std::vector<std::string> find_files(const fs::path& folder, Media media) {
  Walk walk{media};
  try {
    walk.enter(folder, "");
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot list the images in {}: {}", folder, error.what());
  }
  for (const auto& [extension, count] : walk.unsupported)
    spdlog::warn("ignoring {} {} files in {}; convert them to JPEG to use them", count, extension,
                 folder);
  // Sorting folder by folder is far cheaper, and differs only where names differ in case alone.
  if (!std::ranges::is_sorted(walk.found, natural_less))
    std::ranges::sort(walk.found, natural_less);
  return std::move(walk.found);
}

LabelledSamples label_by_folder(const fs::path& folder, std::vector<std::string> paths,
                                ClassNames classes, Media media) {
  if (paths.empty()) {
    const bool images = media == Media::kImages;
    throw InputError("{} holds no {}; expected files such as {}", folder,
                     images ? "images" : "videos", folder / (images ? "cat/1.jpg" : "run/1.mp4"));
  }
  // Such as test/1.jpg, or test/unknown/1.jpg, which is made to suit loaders that want a folder.
  const std::string first = class_of(paths[0]);
  if (!classes.empty() && std::ranges::count(classes, first) == 0 &&
      std::ranges::all_of(paths, [&](const auto& path) { return class_of(path) == first; })) {
    throw NoLabelsError(
        "{} is in no class folder, as '{}' is not among the {} classes of training; the nearest is "
        "'{}'",
        folder / paths[0], to_valid_utf8(first), classes.size(), nearest(first, classes));
  }
  SampleList list{folder, std::move(paths), {}};
  list.labels.reserve(list.paths.size());
  LabelNumbers numbers;
  for (const std::string& path : list.paths) {
    const std::string name = class_of(path);
    if (name.empty()) {
      throw InputError(
          "{} is in no class folder; move each image into a folder named after its class, as in "
          "{}, or list the labels in a table",
          folder / path, folder / "cat" / path);
    }
    list.labels.push_back(numbers(name));
  }
  return numbers.settle(std::move(list), std::move(classes), /*numbers_may_index=*/false);
}

}  // namespace trainer
