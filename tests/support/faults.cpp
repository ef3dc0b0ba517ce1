// Preloaded into trainer to imitate a failing machine. Variables say how it fails:
//
//   FAULT_NO_LINKS, FAULT_NO_LOCKS   The file system has no hard links, or no flock.
//   FAULT_FREE_BYTES=N               The disk is full after so many.
//   FAULT_READ="N COUNT"             From the Nth call that opens or reads a file below
//                                    FAULT_FOLDER, COUNT of them fail with EIO.
//   FAULT_WRITE="N COUNT"            The same for writes, with ENOSPC.
//   FAULT_MEMORY="N COUNT"           The same for allocations of FAULT_LEAST_BYTES or more.
//   FAULT_TALLY=FILE                 Gets how many calls of these three kinds there were.

#include <dirent.h>
#include <dlfcn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

// Nothing here may allocate, or need a constructor: malloc is called before those run.
struct Fault {
  const char* variable;
  int error;
  std::atomic<long> calls{0};

  bool strikes() {
    const long call = calls++;
    const char* text = std::getenv(variable);
    if (text == nullptr) return false;
    char* rest = nullptr;
    const long first = std::strtol(text, &rest, 10);
    if (call < first || call - first >= std::strtol(rest, nullptr, 10)) return false;
    errno = error;
    return true;
  }
};

constinit Fault reading{"FAULT_READ", EIO};
constinit Fault writing{"FAULT_WRITE", ENOSPC};
constinit Fault allocating{"FAULT_MEMORY", ENOMEM};

bool is_watched(const char* path) {
  const char* folder = std::getenv("FAULT_FOLDER");
  return folder != nullptr && std::strncmp(path, folder, std::strlen(folder)) == 0;
}

bool is_watched(int descriptor) {
  std::array<char, 32> link{};
  std::array<char, 512> path{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  return readlink(link.data(), path.data(), path.size() - 1) > 0 && is_watched(path.data());
}

bool lacks_memory(size_t bytes) {
  const char* least = std::getenv("FAULT_LEAST_BYTES");
  return least != nullptr && bytes >= std::strtoull(least, nullptr, 10) && allocating.strikes();
}

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

[[gnu::destructor]] void write_tally() {
  const char* name = std::getenv("FAULT_TALLY");
  if (FILE* file = name != nullptr ? std::fopen(name, "w") : nullptr) {
    std::fprintf(file, "[%ld, %ld, %ld]", reading.calls.load(), writing.calls.load(),
                 allocating.calls.load());
    std::fclose(file);
  }
}

}  // namespace

// NOLINTBEGIN(readability-*, bugprone-reserved-identifier)
extern "C" {

// glibc's own, which dlsym could not look up without allocating.
void* __libc_malloc(size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept { return lacks_memory(bytes) ? nullptr : __libc_malloc(bytes); }

int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  *block = lacks_memory(bytes) ? nullptr : __libc_memalign(alignment, bytes);
  return *block == nullptr ? ENOMEM : 0;
}

int link(const char* from, const char* to) noexcept {
  if (std::getenv("FAULT_NO_LINKS") == nullptr) return next<decltype(link)>("link")(from, to);
  errno = EPERM;
  return -1;
}

int flock(int descriptor, int operation) noexcept {
  if (std::getenv("FAULT_NO_LOCKS") == nullptr)
    return next<decltype(flock)>("flock")(descriptor, operation);
  errno = ENOSYS;
  return -1;
}

DIR* opendir(const char* path) {
  return is_watched(path) && reading.strikes() ? nullptr : next<decltype(opendir)>("opendir")(path);
}

ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  static const auto real = next<decltype(pread)>("pread");
  return is_watched(descriptor) && reading.strikes() ? -1 : real(descriptor, bytes, count, offset);
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  static const auto real = next<decltype(write)>("write");
  static const char* const free_bytes = std::getenv("FAULT_FREE_BYTES");
  static std::atomic<size_t> written{0};
  if (descriptor <= STDERR_FILENO) return real(descriptor, bytes, count);
  if (is_watched(descriptor) && writing.strikes()) return -1;
  written += count;
  if (free_bytes == nullptr || written <= std::strtoull(free_bytes, nullptr, 10))
    return real(descriptor, bytes, count);
  errno = ENOSPC;
  return -1;
}
}
// NOLINTEND(readability-*, bugprone-reserved-identifier)
