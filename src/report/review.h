#pragma once

#include <functional>

#include "core/files.h"
#include "core/json.h"
#include "trainer/media/image.h"

// mistakes.json: a task's review of the best model, which the report shows.
namespace trainer {

inline constexpr size_t kMistakesShown = 24;
inline constexpr size_t kMistakesListed = 1000;

/// Keeps the review with the name of each mistake, and the pictures of the first kMistakesShown.
/// `picture` may throw InputError.
void write_review(const fs::path& folder, int epoch, const Json& review,
                  const std::function<std::string(int64_t)>& name,
                  const std::function<Image(int64_t)>& picture);

/// The samples that were reviewed. Drawing one may throw InputError.
struct SampleRenderer {
  int64_t samples;
  std::function<std::string(int64_t)> name;
  std::function<Image(int64_t)> picture;
  std::function<Image(int64_t)> heat_map;
  size_t heat_maps;
};

/// Adds what is too costly for each epoch: `additions`, more pictures, and heat maps for the worst.
void complete_review(const fs::path& folder, int epoch, const Json& additions,
                     const SampleRenderer& illustrator);

/// Reads a JSON file; null unless it is about this epoch's weights.
Json saved_for_epoch(const fs::path& file, int epoch);

}  // namespace trainer
