#include "core/cores.h"

#include <sched.h>

#include <cmath>
#include <fstream>
#include <map>
#include <thread>

#include "core/system.h"
#include "core/text.h"

namespace trainer {
namespace {

// Where there is no limit, v2 says "max" and v1 says -1.
std::optional<double> quota_in(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> cpu_quota(const std::filesystem::path& root) {
  std::optional<double> least;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), "cpu") == 0) continue;
    // A container often has its own group mounted as the root, where the last turn finds it.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const auto quota =
          quota_in(root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu") / group);
      if (quota && (!least || quota < least)) least = quota;
      if (group.empty()) break;
    }
  }
  return least;
}

CoreClaim CoreClaim::of_this_process() {
  const auto all = static_cast<int>(std::thread::hardware_concurrency());
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  CoreClaim claim{to_valid_utf8(host_name()), {}, cpu_quota().value_or(CPU_SETSIZE)};
  for (int core = 0; core < (known ? CPU_SETSIZE : all); ++core) {
    if (!known || CPU_ISSET(core, &allowed)) claim.cores.push_back(core);
  }
  return claim;
}

int share_of_cores(const std::vector<CoreClaim>& claims, size_t own) {
  const CoreClaim& claim = claims.at(own);
  std::map<int, int> holders;
  int neighbours = 0;
  for (const CoreClaim& other : claims) {
    if (other.host != claim.host) continue;
    ++neighbours;
    for (const int core : other.cores) ++holders[core];
  }
  double share = 0;
  for (const int core : claim.cores) share += 1.0 / holders[core];
  constexpr double kRounding = 1e-6;
  const double most = std::ceil(claim.quota) / neighbours;
  return std::max(static_cast<int>(std::min(share, most) + kRounding), 1);
}

}  // namespace trainer
