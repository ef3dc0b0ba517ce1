#include "dataset/detect/tree.h"

#include <algorithm>
#include <map>

#include "core/archives/archive.h"
#include "core/folders.h"
#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/table_text.h"

namespace trainer {

namespace {

// train-00003-of-00010.parquet gives train-[0-9]*.parquet.
std::string pattern_of_shards(const std::string& path) {
  const std::string_view name = file_name_of(path);
  for (size_t at = 0; (at = name.find_first_of("0123456789", at)) != std::string_view::npos; ++at) {
    const bool begins_a_word = at == 0 || std::isalnum(static_cast<uint8_t>(name[at - 1])) == 0;
    if (begins_a_word && !split_named_by(name.substr(at)))
      return fs::path(folder_of(path)) / (literal_pattern(name.substr(0, at)) + "[0-9]*.parquet");
  }
  return path;
}

void join_shards(std::vector<std::string>& tables) {
  std::map<std::string, int> shards;
  for (const std::string& path : tables) {
    if (is_parquet_name(path)) ++shards[pattern_of_shards(path)];
  }
  std::erase_if(tables, [&](const std::string& path) {
    return is_parquet_name(path) && shards[pattern_of_shards(path)] > 1;
  });
  for (const auto& [pattern, count] : shards) {
    if (count > 1) tables.push_back(pattern);
  }
}

// A video may come with a still, and a phone's photo with a moment of video. Phones show by their
// names, and seldom give every photo one.
size_t count_live_photos(const std::vector<std::string>& photos,
                         const std::vector<std::string>& videos) {
  const auto bare = [](std::string_view path) { return path.substr(0, path.rfind('.')); };
  std::map<std::string_view, std::string_view> by_name;
  for (size_t i = 0; !videos.empty() && i < photos.size(); ++i)
    by_name[bare(photos[i])] = photos[i];
  size_t paired = 0;
  size_t from_phones = 0;
  for (const std::string& video : videos) {
    const auto photo = by_name.find(bare(video));
    if (photo == by_name.end() || !matches_any(extension_of(video), {".mov", ".mp4"})) continue;
    ++paired;
    if (matches_any(to_lower(file_name_of(photo->second)),
                    {"img_*", "pxl_*", "mvimg_*", "*.hei[cf]"}))
      ++from_phones;
  }
  return 10 * (by_name.size() - std::min(paired, by_name.size())) > by_name.size() ? paired
                                                                                   : from_phones;
}

}  // namespace

DataTree read_tree(const Ignored& ignored, std::optional<Media> media, bool enters_archives) {
  DataTree tree{ignored.root, Media::kImages};
  std::vector<std::string> videos;
  const auto is_kept = [&](const std::string& path) {
    return ignored.patterns.empty() || !ignored.names(tree.root / path);
  };
  const auto sort_in = [&](std::string path) {
    if (!is_kept(path)) return;

    if (has_extension_of(media.value_or(Media::kImages), path)) {
      tree.files.push_back(std::move(path));
    } else if (!media && has_extension_of(Media::kVideos, path)) {
      videos.push_back(std::move(path));
    } else if (has_table_extension(path)) {
      tree.tables.push_back(std::move(path));
    } else if (is_archive_name(path) || is_compressed_tar(path)) {
      tree.archives.push_back(std::move(path));
    } else {
      tree.others.push_back(std::move(path));
    }
  };
  const auto enters = [&](const std::string& folder) {
    if (!is_kept(folder) || !may_list(tree.root / folder)) return false;
    if (is_parquet_name(folder) && is_file(tree.root / folder)) tree.tables.push_back(folder);
    return true;
  };
  walk_files(tree.root, {.visit = sort_in, .enters = enters, .enters_archives = enters_archives});
  join_shards(tree.tables);
  const size_t films = videos.size() - count_live_photos(tree.files, videos);
  const bool has_videos = films > 0 && 2 * films >= tree.files.size();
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
