#pragma once

#include <fstream>
#include <span>

#include "core/files.h"
#include "core/json.h"

namespace trainer {

/// Brings the event file in `folder` up to date with `rows`, which are objects of numbers with an
/// "epoch". It is only appended to, even if earlier rows have changed, so a running TensorBoard
/// follows it.
void write_events(const fs::path& folder, std::span<const Json> rows);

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
