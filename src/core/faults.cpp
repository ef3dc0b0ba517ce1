#include "core/faults.h"

#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <set>
#include <thread>

namespace trainer {
namespace {

constexpr int kReadAttempts = 5;

thread_local std::string_view guarded_bytes;
thread_local std::atomic<bool>* guarded_failure = nullptr;

void replace_lost_page(int signal, siginfo_t* fault, void* /*context*/) {
  char* address = static_cast<char*>(fault->si_addr);
  const size_t page = getpagesize();
  if (guarded_failure != nullptr && address >= std::to_address(guarded_bytes.begin()) &&
      address < std::to_address(guarded_bytes.end())) {
    *guarded_failure = true;
    if (mmap(address - reinterpret_cast<uintptr_t>(address) % page, page, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
      return;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

bool is_input_fault(int error) {
  constexpr std::array kInputFaults{ENOENT, ENOTDIR,      EISDIR, EACCES, EPERM, EROFS,
                                    ELOOP,  ENAMETOOLONG, ENXIO,  ENODEV, EINVAL};
  return std::ranges::count(kInputFaults, error) > 0;
}

void throw_read_error(const fs::path& path, int error) {
  if (error == ENOMEM) throw std::bad_alloc();
  const std::string reason = std::generic_category().message(error);
  if (is_input_fault(error)) throw InputError("cannot read {}: {}", path, reason);
  throw MachineError("cannot read {}: {}. The disk or the machine is failing, not the file", path,
                     reason);
}

void retry_faults(const std::function<void()>& attempt) {
  static thread_local bool is_nested = false;
  if (is_nested) return attempt();  // the outermost call tries again
  const std::shared_ptr<void> nesting(&(is_nested = true), [](void*) { is_nested = false; });
  for (int made = 1;; ++made) {
    try {
      return attempt();
    } catch (const MachineError&) {
      if (made == kReadAttempts) throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5 << 2 * made));
  }
}

MappingGuard::MappingGuard(std::string_view mapping, std::atomic<bool>& failed) {
  [[maybe_unused]] static const int installed = [] {
    struct sigaction action{};
    action.sa_sigaction = replace_lost_page;
    action.sa_flags = SA_SIGINFO;
    return sigaction(SIGBUS, &action, nullptr);
  }();
  guarded_bytes = mapping;
  guarded_failure = &failed;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

MappingGuard::~MappingGuard() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  guarded_failure = nullptr;
}

void read_mapped(const fs::path& file, const std::function<void(std::string_view)>& read) {
  retry_faults([&] {
    const MappedFile mapped(file);
    std::atomic<bool> failed = false;
    const MappingGuard guard(mapped.bytes(), failed);
    try {
      read(mapped.bytes());
    } catch (const InputError&) {
      if (!failed) throw;
    }
    if (failed) throw_read_error(file, EIO);
  });
}

void write_if_possible(std::string_view what, const std::function<void()>& write) {
  static std::mutex mutex;
  static std::set<std::string> reported;
  try {
    write();
  } catch (const std::exception& error) {
    const std::scoped_lock lock(mutex);
    if (reported.emplace(what).second)
      spdlog::warn("the run goes on without {}: {}", what, error.what());
  }
}

}  // namespace trainer
