#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trainer/core/files.h"

namespace trainer {

struct FoundFile {
  std::string path;
  std::string split;
  std::string label;
  std::string failure;
};

using FileGroup = std::vector<FoundFile>;

/// What `trainer check` finds wrong with the data.
struct Findings {
  std::vector<FileGroup> unreadable;
  /// Files with the same pixels; those among them with different labels; and those in both splits.
  std::vector<FileGroup> duplicates;
  std::vector<FileGroup> conflicts;
  std::vector<FileGroup> leaks;
  /// Those in the test split and another. Unset without a test split.
  std::optional<std::vector<FileGroup>> test_leaks{};
};

/// Prints the first few of each kind, and writes all to `table`.
void report_findings(const Findings& findings, const fs::path& table,
                     const std::function<void(const std::string&)>& print);

}  // namespace trainer
