#pragma once

#include <nlohmann/json.hpp>

namespace trainer {

/// Keeps its keys in the order written, which is the order that people read.
using Json = nlohmann::ordered_json;

}  // namespace trainer
