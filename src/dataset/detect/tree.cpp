#include "dataset/detect/tree.h"

#include <algorithm>

#include "core/folders.h"
#include "dataset/sources/json_table.h"
#include "dataset/sources/tar.h"

namespace trainer {

DataTree read_tree(const Ignored& ignored, std::optional<Media> media) {
  DataTree tree{ignored.root, Media::kImages};
  std::vector<std::string> videos;
  const auto is_kept = [&](const std::string& path) {
    return ignored.patterns.empty() || !ignored.names(tree.root / path);
  };
  const auto sort_in = [&](std::string path) {
    if (!is_kept(path)) return;
    const std::string extension = extension_of(path);
    if (has_extension_of(media.value_or(Media::kImages), path)) {
      tree.files.push_back(std::move(path));
    } else if (!media && has_extension_of(Media::kVideos, path)) {
      videos.push_back(std::move(path));
    } else if (extension == ".csv" || extension == ".tsv" || extension == ".txt" ||
               extension == ".lst" || is_json_file(path)) {
      tree.tables.push_back(std::move(path));
    } else if (extension == ".tar" || is_compressed_tar(path)) {
      tree.archives.push_back(std::move(path));
    }
  };
  walk_files(tree.root, {sort_in, [&](const std::string& folder) {
                           return is_kept(folder) && may_list(tree.root / folder);
                         }});
  // Each video may come with a still.
  const bool has_videos = !videos.empty() && 2 * videos.size() >= tree.files.size();
  tree.media = media.value_or(has_videos ? Media::kVideos : Media::kImages);
  if (has_videos) tree.files = std::move(videos);
  std::ranges::stable_sort(tree.tables, {},
                           [](const std::string& path) { return std::ranges::count(path, '/'); });
  return tree;
}

std::vector<size_t> spread_over(size_t count, size_t most) {
  std::vector<size_t> indices(std::min(count, most));
  for (size_t i = 1; i < indices.size(); ++i) indices[i] = i * (count - 1) / (indices.size() - 1);
  return indices;
}

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char letter : text) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

}  // namespace trainer
