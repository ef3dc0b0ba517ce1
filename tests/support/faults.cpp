// Preloaded into trainer to imitate a file system without hard links, or one that fills up.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

extern "C" int link(const char* from, const char* to) noexcept {
  static const auto real = reinterpret_cast<decltype(&link)>(dlsym(RTLD_NEXT, "link"));
  if (std::getenv("FAULT_NO_LINKS") == nullptr) return real(from, to);
  errno = EPERM;
  return -1;
}

extern "C" ssize_t write(int fd, const void* buf, size_t n) {
  static const auto real = reinterpret_cast<decltype(&write)>(dlsym(RTLD_NEXT, "write"));
  static const char* const free_bytes = std::getenv("FAULT_FREE_BYTES");
  static std::atomic<size_t> written{0};
  if (free_bytes == nullptr || fd <= STDERR_FILENO) return real(fd, buf, n);
  written += n;
  if (written <= std::strtoull(free_bytes, nullptr, 10)) return real(fd, buf, n);
  errno = ENOSPC;
  return -1;
}
