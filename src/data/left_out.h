#pragma once

#include <map>

#include "trainer/core/files.h"

namespace trainer {

/// Counts the files or rows that are not used, by reason, so that none goes unmentioned.
class LeftOut {
 public:
  /// `what` is in the plural, as in "rows without a label".
  void add(const std::string& what, std::string_view example);
  /// The same for what the user can hardly have meant to leave out.
  void warn(const std::string& what, std::string_view example);
  /// The file's extension says why it is no sample.
  void add_other_file(std::string_view path);

  /// A line for each reason.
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
