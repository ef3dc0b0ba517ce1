#pragma once

#include <string_view>

namespace trainer::test {

/// Feeds `input` to the parser that its first byte picks, and returns whether that accepted it. Any
/// exception but InputError escapes, and is a bug.
bool feed_parser(std::string_view input);

}  // namespace trainer::test
