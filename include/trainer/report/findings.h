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
  /// Why it is listed.
  std::string failure;
  /// The label that it probably has.
  std::string likely{};
  /// By which its picture is asked for.
  int64_t index = -1;
};

using FileGroup = std::vector<FoundFile>;

/// What `trainer check --deep` adds.
struct DeepFindings {
  std::vector<FileGroup> near_duplicates;
  std::vector<FileGroup> suspect_labels;
  std::vector<FileGroup> outliers;
};

/// What `trainer check` finds wrong with the data.
struct Findings {
  std::vector<FileGroup> unreadable;
  /// Files with the same pixels; those among them with different labels; and those in both splits.
  std::vector<FileGroup> duplicates;
  std::vector<FileGroup> conflicts;
  std::vector<FileGroup> leaks;
  /// Those in the test split and another. Unset without a test split.
  std::optional<std::vector<FileGroup>> test_leaks{};
  std::optional<DeepFindings> deep{};
};

/// Prints the first few of each kind, and writes all to `table`.
void report_findings(const Findings& findings, const fs::path& table,
                     const std::function<void(const std::string&)>& print);

}  // namespace trainer
