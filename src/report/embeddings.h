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
  const fs::path& file() const { return file_; }

 private:
  std::string header() const;

  int64_t width_;
  int64_t rows_ = 0;
  fs::path file_;
  AtomicFile values_;
  AtomicFile paths_;
};

}  // namespace trainer
