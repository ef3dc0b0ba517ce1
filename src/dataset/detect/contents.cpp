#include "dataset/detect/contents.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/archives/archive.h"
#include "core/text.h"
#include "dataset/detect/archive_places.h"
#include "dataset/detect/inner_copies.h"
#include "dataset/detect/masks.h"
#include "dataset/detect/tables.h"
#include "dataset/names.h"
#include "dataset/sources/archives.h"
#include "dataset/spec.h"

namespace trainer {
namespace {

// So many pictures beside archives are only a preview.
constexpr size_t kMaxLooseFiles = 10;
constexpr int kMaxInnerCopies = 8;

bool is_sheet(const std::string& path) {
  return matches_any(extension_of(path), {".csv", ".tsv", ".xlsx", ".xml", ".parquet"});
}

// Shards need only be pointed at: their labels are in them, and their splits in their names.
bool has_shards(const DataTree& tree, const TableFormat& format) {
  if (tree.archives.empty()) return false;
  const fs::path first = tree.root / tree.archives[0];
  if (is_compressed_tar(first)) return tree.tables.empty() && tree.others.empty();
  if (look_into_archive(first)) return false;
  if (is_webdataset(first, format)) return true;
  const auto has_more_to_find = [](const PackedFile& file) {
    return is_sheet(file.path) ||
           (split_called(file_name_of(folder_of(folder_of(file.path)))).value_or(Split::kTrain) !=
            Split::kTrain);
  };
  return first.extension() == ".tar" && std::ranges::none_of(tree.tables, is_sheet) &&
         std::ranges::none_of(Archive::open(first)->files(), has_more_to_find);
}

void point_at_shards(const DataTree& tree, Config::DataLoader& keys) {
  const std::array<std::string, 3> places = places_of_archives(tree.archives);
  for (size_t i = 0; std::string* key : {&keys.train_split, &keys.val_split, &keys.test_split}) {
    if (const std::string& place = places.at(i++); !place.empty()) *key = place;
  }
}

[[noreturn]] void refuse_without_pictures(const DataTree& tree) {
  std::vector<PassedOver> files = other_files(tree);
  find_tables(tree, FileIndex(tree.files, tree.media), {}, files);
  throw InputError("{} holds no images or videos that trainer reads, at any depth{}", tree.root,
                   listed(files));
}

}  // namespace

std::optional<DataTree> survey_contents(Config& config, LabelKind labels, bool may_choose_medium) {
  Config::DataLoader& keys = config.data_loader;
  const TableFormat format = data_spec(config, labels).table;
  const bool is_open = may_choose_medium && !config.is_video();
  bool enters_archives = false;
  const auto read = [&] {
    return read_tree({keys.data_path, keys.ignore},
                     is_open ? std::nullopt : std::optional(format.media), enters_archives);
  };
  DataTree tree = read();
  if (tree.files.size() <= kMaxLooseFiles && tree.media == Media::kImages &&
      (!tree.archives.empty() || std::ranges::any_of(tree.tables, is_parquet_name))) {
    if (keys.label_file.empty() && has_shards(tree, format)) {
      point_at_shards(tree, keys);
      return std::nullopt;
    }
    enters_archives = true;
    enters_archives = read().files.size() > 3 * tree.files.size() || tree.files.empty();
    for (size_t i = 0; enters_archives && i < tree.files.size(); ++i)
      keys.ignore.push_back(literal_pattern('/' + tree.files[i]));
    tree = read();
  }
  if (tree.media == Media::kVideos && !tree.files.empty() &&
      look_into_archive(tree.root / tree.files[0]))
    throw InputError("videos cannot be read inside an archive; unpack the one with {}",
                     tree.root / tree.files[0]);
  if (tree.media == Media::kVideos && !config.is_video()) config.video.num_frames = 8;
  // Lists of folders of frames are found by their usual names.
  if (tree.files.empty() && config.is_video()) return std::nullopt;
  if (tree.files.empty()) refuse_without_pictures(tree);

  const bool are_splits_given = !keys.train_split.empty() || !keys.label_file.empty();
  for (int i = 0; i < kMaxInnerCopies && !are_splits_given; ++i) {
    const std::vector<std::string> patterns = find_inner_copy(tree);
    if (patterns.empty()) break;
    spdlog::info("'{}' only repeats other files, and is left out; see data_loader.ignore",
                 to_valid_utf8(fmt::to_string(fmt::join(patterns, "', '")).substr(0, 300)));
    std::ranges::copy(patterns, std::back_inserter(keys.ignore));
    tree = read();
  }
  for (std::string& pattern : take_masks(tree)) {
    spdlog::info("'{}' names masks, which are left out; see data_loader.ignore",
                 to_valid_utf8(pattern));
    keys.ignore.push_back(std::move(pattern));
  }
  return tree;
}

}  // namespace trainer
