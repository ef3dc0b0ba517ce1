#pragma once

#include <optional>
#include <span>
#include <string>

#include "config/config.h"

namespace trainer {

struct ConvertedArgs {
  Config config;
  /// Lists as "flag: value" each flag that mattered but has no key or an unusable value.
  std::vector<std::string> left_out;
};

/// Converts the args.yaml that timm's train.py saves to a config. Paths are relative to the working
/// directory. Throws InputError.
ConvertedArgs convert_timm_args(std::string_view bytes, const fs::path& origin);
ConvertedArgs read_timm_args(const fs::path& file);

/// Returns advice on which keys replace the `unknown` command-line flags that are timm's, if any.
std::optional<std::string> answer_timm_flags(std::span<const std::string> unknown,
                                             std::span<const std::string> arguments);

}  // namespace trainer
