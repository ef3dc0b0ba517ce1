#pragma once

#include <span>

#include "core/label_kind.h"
#include "dataset/labels.h"

namespace trainer {

/// Labels that are more than a class: a row of tags, or of numbers, for each sample. Tags take
/// room by how many a sample has, not by how many there are.
struct LabelRows {
  LabelKind kind = LabelKind::kTags;
  /// How many classes or targets there are.
  int64_t width = 0;
  /// Row r has tags[starts[r], starts[r + 1]). ~c stands for the class c where it is unknown.
  std::vector<int64_t> starts{0};
  std::vector<int32_t> tags{};
  /// The targets, `width` for each row; NaN where unknown.
  std::vector<double> values{};

  // Each accessor returns an empty span for the other kind of label.
  std::span<const int32_t> tags_of(int64_t row) const;
  std::span<const double> values_of(int64_t row) const;
};

/// Statistics of one class or target over the samples where it is known. A tag counts as 1 or 0.
struct ColumnStats {
  int64_t known = 0;
  double mean = 0;
  double deviation = 0;
  double least = 0;
  double most = 0;
};

/// Computes the statistics of each class or target. `samples.rows` must be set.
std::vector<ColumnStats> describe_columns(const SampleList& samples);

/// Makes each sample's class its only tag.
void classes_to_tags(LabelledSamples& data);

/// Makes each sample's class its only number. Throws InputError if a class is no number.
void classes_to_numbers(LabelledSamples& data, ClassNames targets);

/// Formats a sample's label, as in "cat", "cat, dog" or "1.5, 20".
std::string label_text(const SampleList& samples, const ClassNames& classes, int64_t index);

}  // namespace trainer
