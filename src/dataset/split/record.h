#pragma once

#include <optional>
#include <unordered_set>

#include "dataset/labels.h"

namespace trainer {

/// The content of split.csv: where each sample went, so that it stays there.
struct SplitRecord {
  struct Row {
    /// From data_loader.data_path.
    std::string path;
    Split split;
    std::string group;
    /// A glimpse of the file, which finds it again under another name; empty if it is not known.
    std::string checksum;
  };
  static constexpr std::string_view kGiven = "given";

  /// "holdout 0.15", "fold 2 of 5" or kGiven.
  std::string made_by;
  std::vector<Row> rows;

  /// Nothing if there is no such file. Throws InputError.
  static std::optional<SplitRecord> load(const fs::path& file);
  static SplitRecord parse(std::string_view text, const fs::path& origin);
  std::string text() const;
  /// Whether a validation sample has a relative in training.
  bool leaks() const;
  std::unordered_set<std::string_view> training_groups() const;

  /// For each of these files, its row or null. A file that was moved or renamed keeps its row.
  std::vector<const Row*> find(const std::vector<Row>& files) const;
};

/// The row of each sample, with its path from `root` and no group.
std::vector<SplitRecord::Row> rows_of(const SampleList& samples, Split split, const fs::path& root,
                                      bool with_checksums);

}  // namespace trainer
