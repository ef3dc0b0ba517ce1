#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace trainer {

/// The cores that this process may use, given its affinity and its container's quota.
int usable_cores();
/// The CPU time of all threads so far.
double process_cpu_seconds();
int64_t peak_memory_bytes();
std::string host_name();

/// The variable's value, unless it is unset or empty.
std::optional<std::string> environment_variable(const char* name);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace trainer
