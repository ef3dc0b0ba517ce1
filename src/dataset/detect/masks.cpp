#include "dataset/detect/masks.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/error.h"
#include "core/text.h"
#include "dataset/names.h"
#include "media/decode.h"

namespace trainer {
namespace {

constexpr size_t kMaxGroupsTried = 24;
constexpr size_t kFilesLookedAt = 8;

bool is_flat(const fs::path& file) {
  try {
    const Image image = decode_image(read_file(file, kMaxImageFileBytes));
    const auto bytes = image.bytes();
    std::unordered_map<uint32_t, size_t> colors;
    const std::vector<size_t> pixels = spread_over(bytes.size() / 3, 4001);
    for (const size_t i : pixels)
      ++colors[bytes[3 * i] << 16 | bytes[3 * i + 1] << 8 | bytes[3 * i + 2]];
    std::vector<size_t> counts;
    counts.reserve(colors.size());
    for (const auto& [color, count] : colors) counts.push_back(count);
    std::ranges::sort(counts, std::greater{});
    counts.resize(16);
    return 20 * std::reduce(counts.begin(), counts.end()) >= 19 * pixels.size();
  } catch (const InputError&) {
    return false;
  }
}

struct FileGroup {
  std::vector<size_t> members;
  bool is_named_as_masks = false;
};

// Groups files by the patterns of their folder's name, a word in their name, or their extension.
std::map<std::string, FileGroup> groups_of(const std::vector<std::string>& files) {
  std::map<std::string, FileGroup> groups;
  std::vector<FileGroup*> of_folder;
  std::string_view folder;
  for (size_t i = 0; i < files.size(); ++i) {
    if (folder_of(files[i]) != folder) {
      folder = folder_of(files[i]);
      of_folder.clear();
      for (const std::string_view name : split(folder, '/')) {
        if (name.empty()) continue;
        of_folder.push_back(&groups[literal_pattern(name)]);
        of_folder.back()->is_named_as_masks = mask_word_in(name).has_value();
      }
    }
    for (FileGroup* group : of_folder) {
      if (group->members.empty() || group->members.back() != i) group->members.push_back(i);
    }
    const std::string_view stem = stem_of(files[i]);
    const std::string_view extension = file_name_of(files[i]).substr(stem.size());
    groups[fmt::format("*{}", extension)].members.push_back(i);
    if (const std::optional<std::string> word = mask_word_in(stem)) {
      FileGroup& group = groups[fmt::format(
          "*{}*{}", stem.substr(to_lower(stem).find(*word), word->size()), extension)];
      group.members.push_back(i);
      group.is_named_as_masks = true;
    }
  }
  return groups;
}

bool holds_masks(const DataTree& tree, const FileGroup& group) {
  const std::vector<std::string>& files = tree.files;
  const auto has_flat = [&](size_t file) { return is_flat(tree.root / files[file]); };
  std::vector<size_t> others;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!std::ranges::binary_search(group.members, i)) others.push_back(i);
  }
  // One stray figure may share the masks' extension, or their folder.
  const auto are_flat = [&](const std::vector<size_t>& members) {
    const size_t exceptions = members.size() >= kFilesLookedAt ? 1 : 0;
    size_t photos = 0;
    return std::ranges::all_of(spread_over(members.size(), kFilesLookedAt), [&](size_t i) {
      return has_flat(members[i]) || ++photos <= exceptions;
    });
  };
  if (group.is_named_as_masks) return are_flat(group.members) && !are_flat(others);
  if (4 * group.members.size() < 3 * others.size()) return false;
  std::unordered_map<std::string_view, size_t> by_stem;
  for (const size_t i : others) by_stem.try_emplace(stem_of(files[i]), i);
  std::vector<size_t> masks;
  std::vector<size_t> photos;
  for (const size_t i : group.members) {
    const auto photo = by_stem.find(stem_of(files[i]));
    if (photo == by_stem.end()) continue;
    masks.push_back(i);
    photos.push_back(photo->second);
  }
  return !masks.empty() && group.members.size() - masks.size() <= 2 + masks.size() / 100 &&
         are_flat(masks) &&
         std::ranges::none_of(spread_over(photos.size(), kFilesLookedAt),
                              [&](size_t i) { return has_flat(photos[i]); });
}

// A pattern, and the files that it names.
std::optional<std::pair<std::string, FileGroup>> find_masks(const DataTree& tree) {
  std::vector<std::pair<std::string, FileGroup>> groups;
  for (auto& [pattern, group] : groups_of(tree.files)) {
    if (group.members.size() < tree.files.size()) groups.emplace_back(pattern, std::move(group));
  }
  std::ranges::stable_sort(groups, std::greater{}, [](const auto& entry) {
    return std::tuple{entry.second.is_named_as_masks, entry.second.members.size(),
                      entry.first[0] != '*'};
  });
  for (size_t i = 0; i < std::min(groups.size(), kMaxGroupsTried); ++i) {
    if (holds_masks(tree, groups[i].second)) return std::move(groups[i]);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> take_masks(DataTree& tree) {
  std::vector<std::string> patterns;
  while (const auto masks = tree.media == Media::kImages ? find_masks(tree) : std::nullopt) {
    patterns.push_back(masks->first);
    for (const size_t member : masks->second.members) tree.files[member].clear();
    std::erase(tree.files, "");
  }
  return patterns;
}

}  // namespace trainer
