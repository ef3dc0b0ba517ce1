#pragma once

#include "core/files.h"

// What the environment says of the hub, under the names that huggingface_hub reads.
namespace trainer::hub {

std::string endpoint();
fs::path cache_folder();
/// The cache folder for files that belong to no repository.
fs::path assets_folder();
/// The access token; empty if none is to be sent.
std::string token();
bool is_offline();

}  // namespace trainer::hub
