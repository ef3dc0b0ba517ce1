#include "dataset/split/versions.h"

#include <algorithm>
#include <unordered_map>

#include "core/text.h"
#include "dataset/sources/walk.h"

namespace trainer {
namespace {

// More files of one name are numbered ones, as in "image (200).jpg" or a folder for each patient.
constexpr size_t kMaxVersions = 24;
constexpr std::string_view kSeparators = " _-.(";

using Photos = std::unordered_map<std::string, std::vector<int32_t>>;

bool names_an_edit(std::string_view word) {
  constexpr auto kEdits = std::to_array<std::string_view>(
      {"aug",      "augmented", "blur",    "blurred", "bright",   "copy",    "crop",   "cropped",
       "edited",   "flip",      "flipped", "gray",    "grey",     "hflip",   "masked", "mirror",
       "mirrored", "noise",     "noisy",   "orig",    "original", "resized", "rot",    "rotate",
       "rotated",  "segmented", "shear",   "shift",   "thumb",    "vflip",   "zoom"});
  return std::ranges::count(kEdits, word.substr(0, word.find_first_of("0123456789"))) > 0;
}

// Drops the words for edits that begin a name, and all from the next such word on.
std::string without_edits(std::string_view stem) {
  size_t start = 0;
  for (size_t word = 0; word < stem.size();) {
    const size_t end = std::min(stem.find_first_of(kSeparators, word), stem.size());
    if (names_an_edit(stem.substr(word, end - word))) {
      if (word > start) return std::string(stem.substr(start, word - 1 - start));
      start = end + 1;
    }
    word = end + 1;
  }
  return std::string(start < stem.size() ? stem.substr(start) : stem);
}

// The shortest name that this one extends after a separator, or else itself.
std::string_view original_of(const std::string& name, const Photos& photos) {
  for (size_t end = name.find('/') + 1;
       (end = name.find_first_of(kSeparators, end + 1)) != std::string::npos;) {
    if (const auto found = photos.find(name.substr(0, end)); found != photos.end())
      return found->first;
  }
  return name;
}

}  // namespace

Evidence find_versions(std::span<const std::string> paths, std::span<const uint64_t> labels,
                       std::span<const Split> splits) {
  Photos photos;
  for (int32_t i = 0; i < std::ssize(paths); ++i) {
    const std::string stem = to_lower(stem_of(paths[i]));
    const size_t mark = stem.find(".rf.");  // Roboflow's
    const bool is_marked = mark != std::string::npos;
    photos[fmt::format("{} {}/{}", is_marked ? -1 : static_cast<int>(splits[i]), labels[i],
                       is_marked ? stem.substr(0, mark) : without_edits(stem))]
        .push_back(i);
  }
  std::map<std::string_view, std::vector<int32_t>> families;
  for (const auto& [name, files] : photos)
    std::ranges::copy(files, std::back_inserter(families[original_of(name, photos)]));

  Evidence evidence;
  for (const auto& [name, files] : families) {
    if (files.size() > kMaxVersions) continue;
    for (const int32_t file : std::span(files).subspan(1))
      evidence.links.push_back({files[0], file});
  }
  return evidence;
}

}  // namespace trainer
