#include "core/archives/packed_file.h"
#include "core/archives/parquet_columns.h"
#include "core/error.h"

namespace trainer {
namespace {

[[noreturn]] void lack_arrow() {
  throw InputError(
      "this build has no Arrow, and so no Parquet files; scripts/build.sh makes one that has");
}

}  // namespace

std::vector<PackedFile> list_parquet(const fs::path& /*file*/) { lack_arrow(); }
std::string unpack_parquet(Packing /*packing*/, std::string_view /*packed*/, size_t /*size*/) {
  lack_arrow();
}
ParquetColumns read_parquet_columns(const fs::path& /*file*/) { lack_arrow(); }

}  // namespace trainer
