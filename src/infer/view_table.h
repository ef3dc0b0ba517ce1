#pragma once

#include "core/files.h"
#include "loader/dataset.h"
#include "task/spec.h"
#include "trainer/dist/group.h"

namespace trainer {

/// views.csv: a row for each view of each tested video, with the model's outputs before they are
/// merged. Rank 0 writes the rows as they come, since they may not fit in memory. All ranks must
/// make the same calls.
class ViewTable {
 public:
  ViewTable(const fs::path& file, const Dataset& videos, int crops, const TaskSpec& task,
            Group group);

  /// `outputs` is [views, samples, K], or undefined if this rank has no samples.
  void add(std::span<const int64_t> samples, const at::Tensor& outputs);
  void commit();

 private:
  const Dataset& videos_;
  int crops_;
  OutputScale scale_;
  Group group_;
  std::optional<AtomicFile> file_;
};

}  // namespace trainer
