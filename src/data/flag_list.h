#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace trainer {

/// If each row is a path and as many flags, between spaces, the same lines with tabs between their
/// cells. Rows that each have a single 1 are left alone, since they already work as classes.
std::optional<std::string> flag_list_as_table(std::string_view text);

}  // namespace trainer
