#pragma once

#include "config/config.h"
#include "tools/init/student_starter.h"

namespace trainer {

struct InitOptions {
  /// A folder, or a label file.
  fs::path data;
  /// The args.yaml of a timm run.
  fs::path timm_args;
  bool demo = false;
  /// One of recipe_names(), or for the demo "image" or "video". Empty: as suits the data and the
  /// machine, or image.
  std::string recipe;
  /// section.key=value, each of which is written into the config.
  std::vector<std::string> overrides{};
  /// How long the run should take; 0 leaves it open.
  double minutes = 0;
  /// If it names a teacher, the run is a student of that one.
  StudentOptions student{};
};

std::vector<std::string> recipe_names();

/// Writes config.yaml, its schema and any demo data into `folder`. Overwrites nothing. Throws
/// InputError.
void init_experiment(const fs::path& folder, const InitOptions& options);

}  // namespace trainer
