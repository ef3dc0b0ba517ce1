#pragma once

#include <optional>
#include <span>
#include <string>

namespace trainer {

/// What to write for the flags of timm's train.py among the `unknown` ones of a command line, if
/// there are any.
std::optional<std::string> answer_timm_flags(std::span<const std::string> unknown,
                                             std::span<const std::string> arguments);

}  // namespace trainer
