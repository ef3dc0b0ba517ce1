#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace trainer {

/// Rewrites space-separated rows of a path and equally many flags as a tab-separated table. Rows
/// that each have a single 1 are left alone, since they already work as classes.
std::optional<std::string> flag_list_as_table(std::string_view text);

}  // namespace trainer
