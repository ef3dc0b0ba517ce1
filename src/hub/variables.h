#pragma once

#include "trainer/core/files.h"

// What the environment says of the hub, under the names that huggingface_hub reads.
namespace trainer::hub {

std::string endpoint();
fs::path cache_folder();
/// For files that are of no repository.
fs::path assets_folder();
/// Empty if none is to be sent.
std::string token();
bool is_offline();

}  // namespace trainer::hub
