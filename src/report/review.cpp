#include "report/review.h"

#include "report/pages.h"
#include "trainer/core/text.h"

namespace trainer {

void write_review(const fs::path& folder, int epoch, const Json& review,
                  const std::function<std::string(int64_t)>& name,
                  const std::function<Image(int64_t)>& picture) {
  Json saved{{"epoch", epoch}};
  saved.update(review);
  for (Json& mistake : saved["mistakes"]) {
    const int64_t sample = mistake["sample"];
    mistake.erase("sample");
    mistake["path"] = to_valid_utf8(name(sample));
    mistake["jpeg"] = thumbnail(picture, sample);
  }
  write_atomically(folder / "mistakes.json", saved.dump() + '\n');
}

}  // namespace trainer
