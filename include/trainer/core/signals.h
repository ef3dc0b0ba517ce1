#pragma once

#include <array>
#include <csignal>

namespace trainer {

/// The signals that ask a run to save and stop.
inline constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGUSR1, SIGHUP};

/// From now on a stop signal is only noted, except that a second SIGINT exits at once. A log
/// whose reader has gone no longer ends the process.
void catch_stop_signals();

/// The first stop signal received, or 0.
int stop_signal();

}  // namespace trainer
