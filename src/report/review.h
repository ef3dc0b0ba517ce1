#pragma once

#include <functional>

#include "trainer/core/files.h"
#include "trainer/core/json.h"
#include "trainer/media/image.h"

namespace trainer {

inline constexpr size_t kMistakesShown = 24;

/// Keeps a task's review of the best model in mistakes.json, for the report, with the name and the
/// picture of each mistake. `picture` may throw InputError.
void write_review(const fs::path& folder, int epoch, const Json& review,
                  const std::function<std::string(int64_t)>& name,
                  const std::function<Image(int64_t)>& picture);

}  // namespace trainer
