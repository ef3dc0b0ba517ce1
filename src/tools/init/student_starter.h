#pragma once

#include "config/config_file.h"

namespace trainer {

struct StudentOptions {
  /// The folder of a finished run.
  fs::path teacher;
  fs::path unlabelled;
  /// For one picture on one thread; 0 is a tenth of the teacher's time.
  double latency_ms = 0;
};

/// A commented config.yaml for the best small model that is fast enough on this machine, which
/// learns from the teacher on its data. It plans for the epochs that are `given`, if any. Logs the
/// choice. Throws InputError.
ConfigFile student_config(const StudentOptions& options, const Config& given);

}  // namespace trainer
