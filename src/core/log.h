#pragma once

#include <spdlog/spdlog.h>

#include <filesystem>
#include <string>

namespace trainer {

/// Sends the log to stderr. Ranks other than 0 print only warnings and errors, with their rank.
/// Messages at spdlog's debug level go to the log file alone.
void init_logging(int rank);

/// Appends the log so far, and from now on, to `path`.
void log_to_file(const std::filesystem::path& path);

/// From now on, a message is logged only the first time. It is for commands that load a model or
/// list the data more than once.
void hide_repeated_messages();

/// While this lives, only errors are logged.
class QuietLog {
 public:
  QuietLog() { spdlog::set_level(spdlog::level::err); }
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
  ~QuietLog() { spdlog::set_level(level_); }

 private:
  spdlog::level::level_enum level_ = spdlog::get_level();
};

/// The width of the terminal on stderr, or 0 if stderr is not a terminal.
int terminal_columns();

/// Keeps `line` below the log on a terminal. An empty line removes it.
void set_status_line(std::string line);

}  // namespace trainer
