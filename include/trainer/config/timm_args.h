#pragma once

#include "trainer/config/config.h"

namespace trainer {

struct ConvertedArgs {
  Config config;
  /// "flag: value", for each that mattered to the run and has no key or an unusable value.
  std::vector<std::string> left_out;
};

/// From the args.yaml that timm's train.py saves. Paths start at the working directory. Throws
/// InputError.
ConvertedArgs convert_timm_args(std::string_view bytes, const fs::path& origin);
ConvertedArgs read_timm_args(const fs::path& file);

}  // namespace trainer
