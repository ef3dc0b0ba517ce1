#pragma once

#include <array>
#include <csignal>

namespace trainer {

/// The signals that ask a run to save and stop.
inline constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGUSR1, SIGHUP};

/// Installs handlers that only record a stop signal, except that a second SIGINT exits at once.
/// Also ignores SIGPIPE, so that losing the log's reader does not end the process.
void catch_stop_signals();

/// The first stop signal received, or 0.
int stop_signal();

}  // namespace trainer
