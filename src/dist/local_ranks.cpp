#include "dist/local_ranks.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>

#include "core/error.h"
#include "core/signals.h"
#include "core/system.h"
#include "dist/sockets.h"

namespace trainer {
namespace {

// After a failure, the other ranks get this long to finish a snapshot and say their piece.
constexpr double kGraceSeconds = 5;

using RanksByPid = std::map<pid_t, int>;

void set_variable(const char* name, int value) { setenv(name, std::to_string(value).c_str(), 1); }

pid_t start_rank(int rank, const Descriptor& store, std::vector<std::string>& arguments,
                 const sigset_t& original_mask) {
  set_variable("RANK", rank);
  set_variable("LOCAL_RANK", rank);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const fs::path program = fs::read_symlink("/proc/self/exe");
  const pid_t launcher = getpid();

  const pid_t pid = fork();
  if (pid < 0) throw Error("cannot start rank {}: {}", rank, std::strerror(errno));
  if (pid > 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher) _exit(1);
  setsid();  // Ctrl-C then reaches a rank once, through us, and not from the terminal as well
  if (rank == 0) fcntl(store.get(), F_SETFD, 0);
  sigprocmask(SIG_SETMASK, &original_mask, nullptr);
  execv(program.c_str(), argv.data());
  _exit(127);
}

// Reports an unexpected end, and returns the exit code that stands for `status`.
int exit_code(int rank, int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const int signal = WTERMSIG(status);
  // A rank that has not begun to train has nothing to save, and does not catch these.
  if (std::ranges::count(kStopSignals, signal) > 0) return 128 + signal;
  spdlog::error("rank {} was killed by signal {} ({}){}", rank, signal, strsignal(signal),
                signal == SIGKILL ? "; if nobody sent it, the machine ran out of memory" : "");
  return 1;
}

int supervise(RanksByPid ranks, const sigset_t& watched) {
  int result = 0;
  std::optional<Stopwatch> since_failure;
  while (!ranks.empty()) {
    const timespec tick{0, 100'000'000};
    int signal = sigtimedwait(&watched, nullptr, &tick);
    if (since_failure && since_failure->seconds() > kGraceSeconds) signal = SIGKILL;
    if (signal > 0 && signal != SIGCHLD) {
      for (const auto& [pid, rank] : ranks) kill(pid, signal);
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto ended = ranks.extract(pid);
      if (ended.empty() || (signal == SIGKILL && WIFSIGNALED(status))) continue;
      const int code = exit_code(ended.mapped(), status);
      // A rank that finds bad input makes the others fail with 1, sometimes before it exits.
      result = std::max(result, code);
      if (code != 0 && code <= 128 && !since_failure) since_failure.emplace();
    }
  }
  return result;
}

}  // namespace

int run_local_ranks(int count, std::vector<std::string> arguments) {
  sigset_t watched;
  sigset_t original_mask;
  sigemptyset(&watched);
  sigaddset(&watched, SIGCHLD);
  for (const int signal : kStopSignals) sigaddset(&watched, signal);
  sigprocmask(SIG_BLOCK, &watched, &original_mask);

  std::signal(SIGPIPE, SIG_IGN);  // our end would be the ranks' too

  RanksByPid ranks;
  {
    const Descriptor store = listen_on_loopback(0);
    set_variable("WORLD_SIZE", count);
    set_variable("LOCAL_WORLD_SIZE", count);
    set_variable("MASTER_PORT", port_of(store));
    set_variable("TRAINER_STORE_SOCKET", store.get());
    setenv("MASTER_ADDR", "127.0.0.1", 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    unsetenv("GLOO_SOCKET_IFNAME");
    unsetenv("TORCHELASTIC_USE_AGENT_STORE");
    for (int rank = 0; rank < count; ++rank) {
      ranks[start_rank(rank, store, arguments, original_mask)] = rank;
    }
  }
  return supervise(std::move(ranks), watched);
}

}  // namespace trainer
