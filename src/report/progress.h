#pragma once

#include <cstdint>
#include <string>

#include "core/system.h"

namespace trainer {

/// A bar below the log while it lives, if stderr is a terminal.
class ProgressBar {
 public:
  ProgressBar(std::string title, int64_t total, bool enabled);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  bool visible() const { return visible_; }
  /// Whether it is time for draw(), which happens ten times a second at most.
  bool due() const { return visible_ && (!drawn_ || since_drawn_.seconds() > 0.1); }
  void draw(int64_t done, const std::string& details);

 private:
  std::string title_;
  int64_t total_;
  bool visible_;
  bool drawn_ = false;
  Stopwatch since_drawn_;
};

}  // namespace trainer
