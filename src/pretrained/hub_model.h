#pragma once

#include "models/spec.h"

// The files of a model that is named on the hub. These throw InputError, or an Error that says how
// to do without the hub if it cannot be reached.
namespace trainer {

inline constexpr std::string_view kHubPrefix = "hf-hub:";
inline constexpr const char* kProcessorFile = "preprocessor_config.json";

/// The usual names of a model's weight file, in the order in which they are tried.
std::vector<std::string> weight_file_names();

/// The model's id on the hub: "owner/name", perhaps with "@revision".
std::string hub_id(const ModelSpec& model);

/// Fetches config.json and, for a Transformers model, the preprocessor config beside it.
fs::path fetch_card(const std::string& id);
/// Fetches the weight file and, if that is a shard index, all of its shards.
fs::path fetch_weights(const std::string& id);

}  // namespace trainer
