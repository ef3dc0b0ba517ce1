#include "dataset/sources/image_folder.h"

#include <algorithm>
#include <set>

#include "core/text.h"
#include "dataset/class_matching.h"
#include "dataset/sources/folder_labels.h"
#include "dataset/sources/label_table.h"

namespace trainer {

bool has_extension_of(Media media, std::string_view path) {
  static const std::set<std::string> images{
      ".jpg", ".jpeg", ".jpe", ".jfif", ".png",  ".webp", ".bmp",  ".tif",  ".tiff", ".gif",
      ".ppm", ".pgm",  ".pbm", ".pnm",  ".avif", ".jxl",  ".heic", ".heif", ".hif"};
  static const std::set<std::string> videos{".mp4", ".m4v", ".mov",  ".mkv", ".webm",
                                            ".avi", ".mpg", ".mpeg", ".ts",  ".mts",
                                            ".flv", ".wmv", ".ogv",  ".3gp", ".gif"};
  return (media == Media::kImages ? images : videos).contains(extension_of(path));
}

bool names_media(std::string_view path) {
  return has_extension_of(Media::kImages, path) || has_extension_of(Media::kVideos, path);
}

std::string class_of(std::string_view path) { return std::string(file_name_of(folder_of(path))); }

std::vector<std::string> find_media(const fs::path& folder, Media media, const Ignored& ignored,
                                    LeftOut& left_out, bool enters_archives) {
  const auto is_kept = [&](const std::string& path, const char* what) {
    if (ignored.patterns.empty() || !ignored.names(folder / path)) return true;
    left_out.add(fmt::format("{} that data_loader.ignore names", what), path);
    return false;
  };
  std::vector<std::string> found;
  walk_files(folder, {.visit =
                          [&](std::string path) {
                            if (!is_kept(path, "files")) return;
                            if (!has_extension_of(media, path))
                              return left_out.add_other_file(path);
                            found.push_back(std::move(path));
                          },
                      .enters = [&](const std::string& path) { return is_kept(path, "folders"); },
                      .natural_order = true,
                      .enters_archives = enters_archives});
  // Sorting folder by folder is far cheaper, and differs only where names differ in case alone.
  if (!std::ranges::is_sorted(found, natural_less)) std::ranges::sort(found, natural_less);
  return found;
}

std::vector<std::string> find_files(const fs::path& folder, Media media, const Ignored& ignored) {
  LeftOut left_out;
  std::vector<std::string> found = find_media(folder, media, ignored, left_out);
  left_out.log(folder);
  return found;
}

std::vector<std::string> find_files(const fs::path& folder, Media media) {
  return find_files(folder, media, {});
}

LabelledSamples label_by_path(SampleList samples, ClassNames classes,
                              const std::function<std::string(std::string_view)>& class_of_path) {
  const std::vector<std::string>& paths = samples.paths;
  // Such as test/1.jpg, or test/unknown/1.jpg, which is made to suit loaders that want a folder.
  const std::string first = class_of_path(paths.at(0));
  if (!classes.empty() && match_classes({first}, classes, /*numbers_may_index=*/false)[0] < 0 &&
      std::ranges::all_of(paths, [&](const auto& path) { return class_of_path(path) == first; })) {
    throw NoLabelsError(
        "{} is in no class folder, as '{}' is not among the {} classes of training; the nearest is "
        "'{}'",
        samples.root / paths[0], to_valid_utf8(first), classes.size(), nearest(first, classes));
  }
  samples.labels.clear();
  samples.labels.reserve(paths.size());
  LabelEncoder numbers;
  for (const std::string& path : paths) {
    const std::string name = class_of_path(path);
    if (name.empty()) {
      throw InputError(
          "{} is in no class folder; move each file into a folder named after its class, list the "
          "labels in a table, or see data_loader.class_from and data_loader.ignore",
          samples.root / path);
    }
    samples.labels.push_back(numbers(name));
  }
  return numbers.assign_classes(std::move(samples), std::move(classes),
                                /*numbers_may_index=*/false);
}

}  // namespace trainer
