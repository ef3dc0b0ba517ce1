#pragma once

#include <span>

#include "core/files.h"

namespace trainer {

/// Streams rows into a folder's embeddings.npy and paths.csv, which appear only when finished.
class EmbeddingWriter {
 public:
  EmbeddingWriter(const fs::path& folder, int64_t width);

  void add(const std::string& path, std::span<const float> values);
  /// Commits both files, and returns the number of rows.
  int64_t finish();

 private:
  std::string header() const;

  fs::path folder_;
  int64_t width_;
  int64_t rows_ = 0;
  AtomicFile values_;
  AtomicFile paths_;
};

}  // namespace trainer
