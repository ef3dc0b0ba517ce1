#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"

namespace trainer {

/// The cores that one process may run on.
struct CoreClaim {
  std::string host;
  std::vector<int> cores;
  /// How many cores' worth of time its control group has; without a limit, more than any machine.
  double quota;

  static CoreClaim of_this_process();
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CoreClaim, host, cores, quota)

/// The least CPU quota, in cores, from this process's control group upwards, in cgroup v1 or v2.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

/// Process `own`'s share of cores, each split among the processes that may use it. At least 1.
int share_of_cores(const std::vector<CoreClaim>& claims, size_t own);

}  // namespace trainer
