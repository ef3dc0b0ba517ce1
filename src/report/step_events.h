#pragma once

#include <fstream>

#include "trainer/core/files.h"
#include "trainer/core/json.h"

namespace trainer {

/// TensorBoard's curves by update. Each launch adds a file, which overrules the earlier ones from
/// `first_update` on.
class StepEvents {
 public:
  StepEvents(fs::path folder, int64_t first_update)
      : folder_(std::move(folder)), first_update_(first_update) {}

  void add(int64_t update, const Json& scalars);

 private:
  fs::path folder_;
  int64_t first_update_;
  std::ofstream file_;
};

}  // namespace trainer
