#pragma once

#include "models/spec.h"
#include "pretrained/hub/hub.h"

// The files of a model that is named on the hub. These throw InputError, or an Error that says how
// to do without the hub if it cannot be reached.
namespace trainer {

inline constexpr std::string_view kHubPrefix = "hf-hub:";

/// The usual names of a model's weight file, in the order in which they are tried.
std::vector<std::string> weight_file_names();

/// The model's id on the hub: "owner/name", perhaps with "@revision".
std::string hub_id(const ModelSpec& model);

/// Fetches config.json and, for a Transformers model, the files of its preprocessing.
fs::path fetch_card(HubModel& hub);
/// The same, where the weights are not wanted.
fs::path fetch_card(const std::string& id);
/// Fetches the first weight file of `names` and, if that is a shard index, all of its shards.
fs::path fetch_weights(HubModel& hub, const std::vector<std::string>& names = weight_file_names());
/// Fetches the weights at a URL. From the hub they come with their card, if they have one.
fs::path fetch_weights_at(const std::string& url);

}  // namespace trainer
