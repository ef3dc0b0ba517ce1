#pragma once

#include <vector>

#include "core/files.h"

// What the reader of each kind of archive provides. All throw InputError, or MachineError.

namespace trainer {

enum class Packing : uint8_t {
  kNone,
  kDeflate,
  // Those of Parquet's pages.
  kSnappy,
  kZstd,
  kGzip,
  kBrotli,
  kLz4,
  /// A link, a sparse file, or one that is encrypted or compressed in another way.
  kUnreadable
};

/// A file is `size` bytes, after `skipped` ones, of what the bytes at `offset` unpack to.
struct PackedFile {
  std::string path;
  int64_t size = 0;
  int64_t offset = 0;
  Packing packing = Packing::kNone;
  uint32_t packed_size = 0;
  uint32_t unpacked_size = 0;
  uint32_t skipped = 0;
};

/// Nothing larger is ever unpacked.
inline constexpr int64_t kMaxUnpackedBytes = 1 << 30;

/// In the archive's order. An uncompressed archive directly inside it counts as a folder.
std::vector<PackedFile> list_tar(const fs::path& file);
std::vector<PackedFile> list_zip(const fs::path& file);

/// The picture in each row, with an empty path where a row has none. Empty without pictures.
std::vector<PackedFile> list_parquet(const fs::path& file);
/// Unpacks a part of a page to `size` bytes.
std::string unpack_parquet(Packing packing, std::string_view packed, size_t size);

}  // namespace trainer
