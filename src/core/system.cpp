#include "core/system.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include <cstdlib>
#include <ctime>

#include "core/cores.h"

namespace trainer {

int usable_cores() { return share_of_cores({CoreClaim::of_this_process()}, 0); }

double process_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

int64_t peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace trainer
