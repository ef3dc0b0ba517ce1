#pragma once

#include <map>

#include "core/files.h"

namespace trainer {

/// Counts the files or rows that are not used, by reason, so that none goes unmentioned.
class LeftOut {
 public:
  /// Counts one item under the reason `what`, a plural such as "rows without a label".
  void add(const std::string& what, std::string_view example);
  /// Counts one item that the user hardly meant to leave out, so its reason is logged as a warning.
  void warn(const std::string& what, std::string_view example);
  /// Counts a file that is no sample, under the reason that its extension gives.
  void add_other_file(std::string_view path);

  /// Logs a line for each reason.
  void log(const fs::path& place) const;

 private:
  struct Count {
    int64_t count = 0;
    std::string example{};
    bool is_alarming = false;
  };

  std::map<std::string, Count> counts_;
};

}  // namespace trainer
