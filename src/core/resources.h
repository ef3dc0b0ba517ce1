#pragma once

#include <map>
#include <string>
#include <string_view>

namespace trainer {

/// The text files that the build puts into the program, by their path in the source tree.
const std::map<std::string, std::string_view>& resources();

}  // namespace trainer
