#pragma once

#include <atomic>
#include <cerrno>
#include <functional>
#include <new>

#include "core/error.h"
#include "core/files.h"

// Bad input, a failing machine and a lack of memory are InputError, MachineError and bad_alloc.
// Only the first may cause a file to be skipped or called damaged.
namespace trainer {

/// A disk or a network share failed. It says nothing about the file, and may pass.
class MachineError : public Error {
 public:
  using Error::Error;
};

/// Whether this errno is the user's to mend, as a missing file or a lack of permission is.
bool is_input_fault(int error);

/// Throws "cannot read `path`" as the kind of error that this errno is.
[[noreturn]] void throw_read_error(const fs::path& path, int error);

/// Runs `attempt` until it throws no MachineError, for about two seconds.
void retry_faults(const std::function<void()>& attempt);

/// Calls `parse`, and throws bad_alloc if a library reported a failed allocation as bad input.
template <class Parse>
auto rethrowing_bad_alloc(const Parse& parse) {
  errno = 0;
  try {
    return parse();
  } catch (const InputError&) {
    if (errno == ENOMEM) throw std::bad_alloc();
    throw;
  }
}

/// While this lives, a page of `mapping` that has gone or cannot be read sets `failed` and holds
/// zeros, where it would have ended the process with SIGBUS. It guards only its own thread.
class MappingGuard {
 public:
  MappingGuard(std::string_view mapping, std::atomic<bool>& failed);
  MappingGuard(const MappingGuard&) = delete;
  MappingGuard& operator=(const MappingGuard&) = delete;
  ~MappingGuard();
};

/// Calls `read` with the file's mapped bytes, again if the machine fails under it.
void read_mapped(const fs::path& file, const std::function<void(std::string_view)>& read);

/// Runs `write` for a file that a run can do without. A failure only warns, once.
void write_if_possible(std::string_view what, const std::function<void()>& write);

}  // namespace trainer
