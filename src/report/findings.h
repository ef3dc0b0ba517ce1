#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/files.h"
#include "report/pages.h"
#include "trainer/media/image.h"

namespace trainer {

struct FoundFile {
  std::string path;
  std::string split;
  std::string label;
  /// Why the file is listed.
  std::string failure;
  /// The label that the file probably should have.
  std::string likely{};
  /// The index that write_findings_page() passes to `picture` for this file.
  int64_t index = -1;
};

using FileGroup = std::vector<FoundFile>;

/// What `trainer check --deep` adds.
struct DeepFindings {
  std::vector<FileGroup> near_duplicates;
  std::vector<FileGroup> suspect_labels;
  std::vector<FileGroup> outliers;
  /// The classes whose labels are not judged, as the features cannot tell them from others.
  std::vector<std::string> unrecognised_classes;
};

/// What `trainer check` finds wrong with the data.
struct Findings {
  std::vector<FileGroup> unreadable;
  /// Files with the same pixels; those among them with different labels; and those in both splits.
  std::vector<FileGroup> duplicates;
  std::vector<FileGroup> conflicts;
  std::vector<FileGroup> leaks;
  /// Duplicates that the test split shares with another split. Unset without a test split.
  std::optional<std::vector<FileGroup>> test_leaks{};
  std::optional<DeepFindings> deep{};
};

/// Prints the first few of each kind, and writes all to `table`.
void report_findings(const Findings& findings, const fs::path& table,
                     const std::function<void(const std::string&)>& print);

/// The first findings of each kind, with thumbnails. `picture` gets a file's index, and may throw
/// InputError.
void write_findings_page(const fs::path& file, const DeepFindings& findings,
                         const Labelling& labelling, const std::function<Image(int64_t)>& picture);

}  // namespace trainer
