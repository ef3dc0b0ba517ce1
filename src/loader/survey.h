#pragma once

#include "core/thread_pool.h"
#include "loader/dataset.h"

namespace trainer {

/// What decoding one file shows.
struct FileFacts {
  Size size{};
  /// A hash of the decoded pixels, for finding duplicates.
  uint64_t digest = 0;
  /// Why the file is unreadable; empty if it is readable.
  std::string failure{};
};

using Examine = std::function<FileFacts(int64_t index)>;

FileFacts examine_image(const Image& image);

/// Examines `count` files on the pool. Meanwhile this thread reports how many are done.
std::vector<FileFacts> survey(int64_t count, const Examine& examine, ThreadPool& pool,
                              const std::function<void(int64_t done)>& progress);

/// The readable files' shortest, median and longest short side. Zeros if there are none.
std::array<int, 3> short_sides(std::span<const FileFacts> files);

/// The indices of each set of readable files that have the same pixels.
std::vector<std::vector<int64_t>> find_duplicates(std::span<const FileFacts> files);

}  // namespace trainer
