#include "trainer/data/image_folder.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

constexpr size_t kMaxClassMapBytes = 64 << 20;

bool has_extension_of(Media media, const fs::path& path) {
  static const std::set<std::string> images{".jpg", ".jpeg", ".png",  ".webp",
                                            ".bmp", ".tif",  ".tiff", ".gif"};
  static const std::set<std::string> videos{".mp4", ".m4v", ".mov",  ".mkv", ".webm",
                                            ".avi", ".mpg", ".mpeg", ".ts",  ".mts",
                                            ".flv", ".wmv", ".ogv",  ".3gp", ".gif"};
  return (media == Media::kImages ? images : videos).contains(to_lower(path.extension().string()));
}

// `ancestors` holds the real paths of the folders above, which is how a link loop is recognised.
void walk(const fs::path& folder, const std::string& prefix, Media media,
          std::vector<fs::path>& ancestors, std::vector<std::string>& found) {
  const fs::path real = fs::canonical(folder);
  if (std::ranges::find(ancestors, real) != ancestors.end()) return;
  ancestors.push_back(real);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    std::error_code error;
    if (entry.is_directory(error)) {
      walk(entry.path(), prefix + name + '/', media, ancestors, found);
    } else if (error) {
      spdlog::warn("ignoring the broken link {}", entry.path());
    } else if (has_extension_of(media, entry.path())) {
      found.push_back(prefix + name);
    }
  }
  ancestors.pop_back();
}

// The name of the folder that directly holds the file; empty at the top.
std::string class_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  const std::string_view folder = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  return to_valid_utf8(folder.substr(folder.rfind('/') + 1));
}

}  // namespace

std::optional<fs::path> find_split(const fs::path& data_path, Split split, Media media) {
  const std::array<std::vector<std::string>, 3> names{
      {{"train"}, {"val", "valid", "validation"}, {"test"}}};
  for (const std::string& name : names.at(static_cast<size_t>(split))) {
    fs::path list = data_path / (name + ".csv");
    if (std::error_code error; media == Media::kVideos && fs::is_regular_file(list, error))
      return list;
    if (std::error_code error; fs::is_directory(data_path / name, error)) return data_path / name;
  }
  return std::nullopt;
}

std::vector<std::string> find_files(const fs::path& folder, Media media) {
  std::vector<std::string> found;
  std::vector<fs::path> ancestors;
  try {
    walk(folder, "", media, ancestors, found);
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot list the images in {}: {}", folder, error.what());
  }
  std::ranges::sort(found, natural_less);
  return found;
}

ClassNames classes_of(const std::vector<std::string>& paths) {
  std::set<std::string> distinct;
  for (const std::string& path : paths) distinct.insert(class_of(path));
  ClassNames classes(distinct.begin(), distinct.end());
  std::ranges::sort(classes, natural_less);
  return classes;
}

SampleList label_by_folder(const fs::path& folder, std::vector<std::string> paths,
                           const ClassNames& classes, Media media) {
  if (paths.empty()) {
    const bool images = media == Media::kImages;
    throw InputError("{} holds no {}; expected files such as {}", folder,
                     images ? "images" : "videos", folder / (images ? "cat/1.jpg" : "run/1.mp4"));
  }
  std::unordered_map<std::string, int32_t> indices;
  for (int32_t i = 0; i < std::ssize(classes); ++i) indices[classes[i]] = i;
  SampleList list{folder, std::move(paths), {}};
  list.labels.reserve(list.paths.size());
  for (const std::string& path : list.paths) {
    const std::string name = class_of(path);
    if (name.empty()) {
      throw InputError(
          "{} is in no class folder; move each image into a folder named after its "
          "class, as in {}",
          folder / path, folder / "cat" / path);
    }
    const auto index = indices.find(name);
    if (index == indices.end()) {
      throw InputError(
          "{} is of the class '{}', which is not among the {} classes of training; "
          "the nearest is '{}'",
          folder / path, name, classes.size(), nearest(name, classes));
    }
    list.labels.push_back(index->second);
  }
  return list;
}

ClassNames read_class_map(const fs::path& file) {
  const std::string content = read_file(file, kMaxClassMapBytes);

  ClassNames classes;
  std::set<std::string_view> seen;
  for (const std::string_view line : text_lines(content, file)) {
    const std::string_view name = trim(line);
    if (name.empty()) continue;
    if (!seen.insert(name).second) throw InputError("{} lists the class '{}' twice", file, name);
    classes.push_back(to_valid_utf8(name));
  }
  if (classes.empty()) throw InputError("{} lists no classes; expected one name per line", file);
  return classes;
}

}  // namespace trainer
