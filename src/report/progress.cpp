#include "report/progress.h"

#include <algorithm>

#include "core/log.h"

namespace trainer {

ProgressBar::ProgressBar(std::string title, int64_t total, bool enabled)
    : title_(std::move(title)),
      total_(std::max<int64_t>(total, 1)),
      visible_(enabled && terminal_columns() > 0) {}

ProgressBar::~ProgressBar() {
  if (drawn_) set_status_line("");
}

void ProgressBar::draw(int64_t done, const std::string& details) {
  const std::string counts =
      fmt::format("{:>{}}/{} {}", done, std::to_string(total_).size(), total_, details);
  // A line that wraps cannot be erased, so the bar shrinks first and then the text is cut.
  const int64_t columns = std::max(terminal_columns() - 1, 1);
  const int64_t width =
      std::clamp<int64_t>(columns - std::ssize(title_) - std::ssize(counts) - 4, 5, 24);
  const int64_t filled = std::min(done, total_) * width / total_;
  const std::string line = fmt::format("{} [{}{}] {}", title_, std::string(filled, '='),
                                       std::string(width - filled, ' '), counts);
  set_status_line(line.substr(0, columns));
  drawn_ = true;
  since_drawn_ = {};
}

}  // namespace trainer
