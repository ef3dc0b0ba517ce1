#include "core/signals.h"

#include <unistd.h>

#include <atomic>

namespace trainer {
namespace {

std::atomic<int> first_signal{0};
std::atomic<int> interrupts{0};

void note_signal(int signal) {
  // Only SIGINT counts: schedulers and launchers often deliver SIGTERM twice.
  if (signal == SIGINT && interrupts.fetch_add(1) > 0) _exit(128 + SIGINT);
  int none = 0;
  first_signal.compare_exchange_strong(none, signal);
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : kStopSignals) {
    struct sigaction before{};
    sigaction(signal, &action, &before);
    if (signal == SIGHUP && before.sa_handler == SIG_IGN)
      sigaction(signal, &before, nullptr);  // nohup
  }
  std::signal(SIGPIPE, SIG_IGN);  // Ctrl-C ends `tee` before we have saved
}

int stop_signal() { return first_signal.load(); }

}  // namespace trainer
