#pragma once

#include <span>

#include "core/label_kind.h"
#include "trainer/data/labels.h"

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
  /// `width` for each row; NaN where unknown.
  std::vector<double> values{};

  // Each is empty for the other kind.
  std::span<const int32_t> tags_of(int64_t row) const;
  std::span<const double> values_of(int64_t row) const;
};

/// Of one class or target, over the samples where it is known. A tag counts as 1, its lack as 0.
struct ColumnFacts {
  int64_t known = 0;
  double mean = 0;
  double deviation = 0;
  double least = 0;
  double most = 0;
};

/// For samples that have rows.
std::vector<ColumnFacts> describe_columns(const SampleList& samples);

/// Makes each sample's class its only tag.
void classes_to_tags(LabelledSamples& data);

/// Makes each sample's class its only number. Throws InputError if a class is no number.
void classes_to_numbers(LabelledSamples& data, ClassNames targets);

/// "cat", "cat, dog" or "1.5, 20".
std::string label_text(const SampleList& samples, const ClassNames& classes, int64_t index);

}  // namespace trainer
