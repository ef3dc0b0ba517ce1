#pragma once

#include <string_view>

namespace trainer::test {

/// Feeds `input` to the parser that its first byte picks: 'c' config, 'o' override, 'a' RandAugment
/// string, 'i' image, 'e' EXIF, 'p' a pickle inside a .pth, 'z' a whole .pth. Returns whether the
/// parser accepted it. Any exception but InputError escapes, and is a bug.
bool feed_parser(std::string_view input);

}  // namespace trainer::test
