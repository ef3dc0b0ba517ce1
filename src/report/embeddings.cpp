#include "report/embeddings.h"

#include <fmt/std.h>

#include <fstream>

#include "core/error.h"
#include "core/table.h"

namespace trainer {
namespace {

constexpr const char* kUncounted = ".embeddings.npy.uncounted";

fs::path created(const fs::path& folder) {
  if (std::error_code error; fs::create_directories(folder, error), error)
    throw InputError("cannot create {}: {}", folder, error.message());
  return folder;
}

}  // namespace

EmbeddingWriter::EmbeddingWriter(const fs::path& folder, int64_t width)
    : folder_(created(folder)),
      width_(width),
      values_(folder / kUncounted),
      paths_(folder / "paths.csv") {
  values_.write(header());
  paths_.write("path\n");
}

// NumPy's format 1.0. It is 128 bytes for any shape, so the count can be filled in afterwards.
std::string EmbeddingWriter::header() const {
  const std::string facts =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows_, width_);
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + fmt::format("{:<117}\n", facts);
}

void EmbeddingWriter::add(const std::string& path, std::span<const float> values) {
  values_.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  paths_.write(csv_text(path) + '\n');
  ++rows_;
}

int64_t EmbeddingWriter::finish() {
  values_.commit();
  if (!(std::fstream(folder_ / kUncounted, std::ios::in | std::ios::out | std::ios::binary)
        << header() << std::flush))
    throw Error("cannot write {}", folder_ / kUncounted);
  // No crash may leave one run's rows beside another's paths.
  fs::remove(folder_ / "embeddings.npy");
  paths_.commit();
  fs::rename(folder_ / kUncounted, folder_ / "embeddings.npy");
  return rows_;
}

}  // namespace trainer
