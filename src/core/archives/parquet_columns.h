#pragma once

#include <vector>

#include "core/files.h"

namespace trainer {

struct ParquetColumn {
  /// With dots for a field of a struct, such as image.path.
  std::string heading;
  bool is_list = false;
  /// Each row's values as text: none for a null, and any number for a list.
  std::vector<std::vector<std::string>> rows{};
};

struct ParquetColumns {
  /// Those of texts, flags and numbers, but for lists of fractions such as embeddings.
  std::vector<ParquetColumn> columns;
  /// The heading of what list_parquet() takes the pictures from, if there are any.
  std::string pictures;
  /// The JSON in which Hugging Face describes the columns.
  std::string features;
};

/// Throws InputError, or MachineError.
ParquetColumns read_parquet_columns(const fs::path& file);

}  // namespace trainer
