#include "core/log.h"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <unordered_set>

#include "core/system.h"
#include "core/text.h"

namespace trainer {
namespace {

// Prints messages above a status line, which it redraws after each.
class Console final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void set_rank(int rank) {
    prefix_ = rank == 0 ? "" : fmt::format("[rank {}] ", rank);
    set_level(rank == 0 ? spdlog::level::info : spdlog::level::warn);
  }

  void set_status(std::string line) {
    const std::scoped_lock lock(mutex_);
    const std::string eraser = erase_status();
    status_ = std::move(line);
    std::fputs((eraser + status_).c_str(), stderr);
  }

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    std::string label;
    if (message.level >= spdlog::level::warn) {
      const bool error = message.level > spdlog::level::warn;
      label = error ? "error: " : "warning: ";
      if (colored_) label = fmt::format("\033[1;{}m{}\033[0m", error ? 31 : 33, label);
    }
    const std::string_view text(message.payload.data(), message.payload.size());
    std::fputs(fmt::format("{}{}{}{}\n{}", erase_status(), prefix_, label, text, status_).c_str(),
               stderr);
  }

  void flush_() override {}

 private:
  std::string erase_status() const { return status_.empty() ? "" : "\r\033[K"; }

  bool colored_ = terminal_columns() > 0 && !environment_variable("NO_COLOR");
  std::string prefix_;
  std::string status_;
};

// No message, whoever wrote it, shows the secrets of a URL or steers the terminal.
class Logger final : public spdlog::logger {
 public:
  using spdlog::logger::logger;

  void hide_repeats() { hides_repeats_ = true; }

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string text =
        without_controls(without_secrets({message.payload.data(), message.payload.size()}));
    if (const std::scoped_lock lock(mutex_); hides_repeats_ && !said_.insert(text).second) return;
    spdlog::details::log_msg clean = message;
    clean.payload = text;
    spdlog::logger::sink_it_(clean);
  }

 private:
  bool hides_repeats_ = false;
  std::mutex mutex_;
  std::unordered_set<std::string> said_;
};

const std::shared_ptr<Console>& console() {
  static const auto sink = std::make_shared<Console>();
  return sink;
}

// Holds the first messages until it is clear that the run may write to its folder.
const std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt>& backlog() {
  static const auto sink = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(1000);
  return sink;
}

}  // namespace

void init_logging(int rank) {
  console()->set_rank(rank);
  auto logger = std::make_shared<Logger>("trainer", spdlog::sinks_init_list{console(), backlog()});
  logger->set_level(spdlog::level::debug);
  logger->flush_on(spdlog::level::debug);
  // A full disk is reported when a snapshot fails, not once for every lost line of the log.
  logger->set_error_handler([](const std::string&) {});
  spdlog::set_default_logger(std::move(logger));
}

void hide_repeated_messages() { dynamic_cast<Logger&>(*spdlog::default_logger()).hide_repeats(); }

void log_to_file(const std::filesystem::path& path) {
  auto sink = std::make_shared<spdlog::sinks::basic_file_sink_mt>(path.string());
  sink->set_pattern("%Y-%m-%d %H:%M:%S %L %v");
  for (const auto& message : backlog()->last_raw()) sink->log(message);
  spdlog::default_logger()->sinks() = {console(), sink};
}

int terminal_columns() {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || environment_variable("TERM") == "dumb") {
    return 0;
  }
  return size.ws_col > 0 ? size.ws_col : 80;
}

void set_status_line(std::string line) { console()->set_status(std::move(line)); }

}  // namespace trainer
