#pragma once

#include "setup/specs.h"

// The files of a model that is named on the hub. These throw InputError, or an Error that says how
// to do without the hub if it cannot be reached.
namespace trainer {

inline constexpr std::string_view kHubPrefix = "hf-hub:";
inline constexpr const char* kProcessorFile = "preprocessor_config.json";

/// In the order in which they are tried.
std::vector<std::string> weight_file_names();

/// "owner/name", perhaps with "@revision".
std::string hub_id(const ModelSpec& model);

/// config.json and, beside that of a model from Transformers, its preprocessing.
fs::path fetch_card(const std::string& id);
/// With all shards, if the file is their index.
fs::path fetch_weights(const std::string& id);

}  // namespace trainer
