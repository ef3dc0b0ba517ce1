#include "report/embeddings.h"

#include <fmt/std.h>

#include "core/error.h"
#include "core/outputs.h"
#include "core/table.h"

namespace trainer {
namespace {

fs::path created(const fs::path& folder) {
  if (std::error_code error; fs::create_directories(folder, error), error)
    throw InputError("cannot create {}: {}", folder, error.message());
  return folder;
}

}  // namespace

EmbeddingWriter::EmbeddingWriter(const fs::path& folder, int64_t width)
    : width_(width),
      file_(result_file(created(folder), "embeddings.npy")),
      values_(file_),
      paths_(result_file(folder, "paths.csv")) {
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
  if (rows_ == 0) throw InputError("none of the files could be read, so nothing is written");
  values_.rewrite_start(header());
  values_.commit_with({&paths_});
  return rows_;
}

}  // namespace trainer
