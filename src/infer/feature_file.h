#pragma once

#include <ATen/ATen.h>

#include <span>
#include <unordered_map>

#include "core/files.h"

namespace trainer {

/// Features on disk, by a number that stands for their sample. It only grows, and each record has a
/// checksum, so a crash or damage costs no more than the records that it hit.
class FeatureFile {
 public:
  /// Opens the file, and creates it if need be. All methods throw Error if the disk fails.
  FeatureFile(fs::path path, int64_t width);

  bool has(uint64_t id) const { return offsets_.contains(id); }
  void append(std::span<const uint64_t> ids, const at::Tensor& features);
  /// Returns the features of these ids, as float32 [ids, width].
  at::Tensor read(std::span<const uint64_t> ids) const;

 private:
  void require(bool worked, const char* action) const;
  int64_t record_bytes() const;

  fs::path path_;
  int64_t width_;
  Descriptor file_;
  std::unordered_map<uint64_t, int64_t> offsets_;
};

}  // namespace trainer
