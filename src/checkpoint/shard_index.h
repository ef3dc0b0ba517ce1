#pragma once

#include <set>

#include "core/files.h"

// Weights in several files, which an index such as model.safetensors.index.json lists.
namespace trainer {

inline bool is_shard_index(const fs::path& file) { return file.string().ends_with(".index.json"); }

/// Returns the names of the shard files, which lie beside the index. Throws InputError.
std::set<std::string> shards_of(const fs::path& index);

}  // namespace trainer
