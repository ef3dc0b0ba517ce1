#include "report/review.h"

#include "core/outputs.h"
#include "core/stored_json.h"
#include "core/text.h"
#include "report/pages.h"

namespace trainer {

void write_review(const fs::path& folder, int epoch, const Json& review,
                  const std::function<std::string(int64_t)>& name,
                  const std::function<Image(int64_t)>& picture) {
  Json saved{{"epoch", epoch}};
  saved.update(review);
  for (size_t rank = 0; Json& mistake : saved["mistakes"]) {
    const int64_t sample = mistake["sample"];
    mistake["path"] = to_valid_utf8(name(sample));
    mistake["jpeg"] = rank++ < kMistakesShown ? thumbnail(picture, sample) : "";
  }
  write_atomically(result_file(folder, "mistakes.json"), saved.dump() + '\n');
}

void complete_review(const fs::path& folder, int epoch, const Json& additions,
                     const SampleRenderer& illustrator) {
  constexpr size_t kMaxPictures = 200;
  Json saved = saved_for_epoch(result_file(folder, "mistakes.json"), epoch);
  if (saved.is_null()) return;
  saved.update(additions);
  Json& mistakes = saved["mistakes"];
  for (size_t rank = 0; rank < std::min(mistakes.size(), kMaxPictures); ++rank) {
    Json& mistake = mistakes[rank];
    // The files may have changed since that epoch.
    const int64_t sample = mistake.value("sample", illustrator.samples);
    if (sample < 0 || sample >= illustrator.samples ||
        mistake["path"] != to_valid_utf8(illustrator.name(sample)))
      continue;
    if (rank >= kMistakesShown) mistake["jpeg"] = thumbnail(illustrator.picture, sample);
    if (rank < illustrator.heat_maps) mistake["heat"] = thumbnail(illustrator.heat_map, sample);
  }
  write_atomically(result_file(folder, "mistakes.json"), saved.dump() + '\n');
}

Json saved_for_epoch(const fs::path& file, int epoch) {
  if (!fs::exists(file)) return nullptr;
  Json saved = read_stored_json(file, 1 << 30);
  return saved.contains("epoch") && saved["epoch"] == epoch ? saved : Json();
}

}  // namespace trainer
