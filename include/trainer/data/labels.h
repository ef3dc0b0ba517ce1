#pragma once

#include <unordered_map>

#include "trainer/data/sample_list.h"

namespace trainer {

struct LabelledSamples {
  ClassNames classes;
  SampleList samples;
};

/// Gives each distinct label a number as it comes, until settle() makes those the classes' indices.
class LabelNumbers {
 public:
  int32_t operator()(const std::string& name);

  /// The classes are `classes` if there are any, else the labels in natural order. With
  /// `numbers_may_index`, a whole number that is no class's name is its index. Throws InputError.
  LabelledSamples settle(SampleList samples, ClassNames classes, bool numbers_may_index) const;

 private:
  std::unordered_map<std::string, int32_t> numbers_;
};

/// Moves `share` of each class out of `samples`: at least one, and never the last. The choice
/// depends on the files' names alone.
SampleList hold_out(SampleList& samples, double share);

/// How many samples each class has.
std::vector<int64_t> class_sizes(const SampleList& samples, size_t classes);

}  // namespace trainer
