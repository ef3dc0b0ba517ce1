#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "support/support.h"

namespace trainer::test {

using Words = std::vector<std::string>;

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

struct Outcome {
  /// The exit code, or minus the signal that killed it.
  int code = 0;
  std::string out;
  std::string err;
};

/// Whether it ended with `code` and wrote all these `texts` to stderr.
testing::AssertionResult ended(const Outcome& outcome, int code, const Words& texts = {});

/// Whether it succeeded without writing `text` to stderr.
testing::AssertionResult succeeded_without(const Outcome& outcome, const std::string& text);

/// A child process, which is ended with its own children if it outlives this.
class Process {
 public:
  /// Leading NAME=value words set variables, as in a shell.
  explicit Process(const Words& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  /// In the order of their start.
  std::vector<pid_t> children() const;
  void signal(int number) const;
  /// Throws if the process ends before `text` has appeared on stderr that often.
  void await(const std::string& text, int times = 1);
  Outcome wait(double seconds = 600);

 private:
  bool running();

  TempDir output_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

inline Outcome run(const Words& command) { return Process(command).wait(); }

/// A loopback port that was free a moment ago.
int free_port();

}  // namespace trainer::test
