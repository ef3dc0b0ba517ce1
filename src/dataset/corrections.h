#pragma once

#include <unordered_map>

#include "dataset/labels.h"

namespace trainer {

/// A row of data_loader.corrections.
struct Correction {
  std::string path;
  /// As label_text() writes it.
  std::string label;
  bool drops;
  int line;
};

// These throw InputError.
std::vector<Correction> parse_corrections(std::string_view text, const fs::path& origin);
std::vector<Correction> read_corrections(const fs::path& file);

/// Applies a table of corrections to lists of samples. Of two rows for one file, the later counts.
/// Its calls throw InputError.
class Corrections {
 public:
  /// Relative paths start at `root`. With `may_add_classes`, a label may name a new class.
  Corrections(fs::path file, fs::path root, bool may_add_classes);

  /// Relabels or drops the samples that have a row.
  void apply(LabelledSamples& data);
  /// Whether a row with a label is for none of the samples so far.
  bool has_other_files() const;
  /// Takes note that these samples are another split's.
  void pass_over(const SampleList& samples);
  /// Adds the labelled files that were in none of the lists so far.
  void add_other_files(LabelledSamples& data);

 private:
  /// One spelling for each file, whatever links lead to its folder.
  std::string key_of(const fs::path& path);
  /// Each sample's row, or null.
  std::vector<const Correction*> rows_for(const SampleList& samples);
  void relabel(LabelledSamples& data, const std::vector<const Correction*>& rows) const;

  fs::path file_;
  fs::path root_;
  bool may_add_classes_;
  std::vector<Correction> rows_;
  /// For each row, whether it has met its sample, or is overruled.
  std::vector<bool> used_;
  std::unordered_map<std::string, size_t> row_of_file_;
  std::unordered_map<std::string, fs::path> real_folders_;
};

}  // namespace trainer
