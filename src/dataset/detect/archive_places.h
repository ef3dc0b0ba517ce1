#pragma once

#include <array>
#include <string>
#include <vector>

namespace trainer {

/// What each split's key must say to get its tar files: their folder, and the split's word in their
/// names. Empty where there is nothing to say.
std::array<std::string, 3> places_of_archives(const std::vector<std::string>& archives);

}  // namespace trainer
