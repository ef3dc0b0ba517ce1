#include "dataset/detect/archive_places.h"

#include <set>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/walk.h"

namespace trainer {

std::array<std::string, 3> places_of_archives(const std::vector<std::string>& archives) {
  std::array<std::set<std::string>, 3> places;
  for (const std::string& archive : archives) {
    const std::optional<Split> split = split_in_path(archive);
    if (!split) continue;
    std::string place(folder_of(archive));
    for (const std::string& word : words_of(stem_of(archive))) {
      if (split_called(word) != split) continue;
      const std::string_view name = file_name_of(archive);
      place = fs::path(folder_of(archive)) / name.substr(to_lower(name).find(word), word.size());
    }
    places.at(static_cast<size_t>(*split)).insert(place);
  }
  std::array<std::string, 3> first{std::string(common_folder(archives))};
  for (size_t i = 0; i < places.size(); ++i) {
    if (!places.at(i).empty()) first.at(i) = *places.at(i).begin();
  }
  return first;
}

}  // namespace trainer
