#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "dataset/sample_list.h"

namespace trainer {

struct LabelledSamples {
  ClassNames classes;
  SampleList samples;
};

enum class Split : uint8_t { kTrain, kVal, kTest };

struct Splits {
  ClassNames classes;
  SampleList train;
  /// Empty while it has yet to be taken from `train`.
  SampleList val{};
  std::optional<SampleList> test{};
};

/// Numbers distinct labels in order of appearance; assign_classes() maps those to class indices.
class LabelEncoder {
 public:
  int32_t operator()(const std::string& name);

  /// The classes are `classes` if there are any, else the labels in natural order. With
  /// `numbers_may_index`, a whole number that is no class's name is its index. Throws InputError.
  LabelledSamples assign_classes(SampleList samples, ClassNames classes,
                                 bool numbers_may_index) const;
  /// The index that assign_classes() gives each number. `example` says where a number was found.
  std::vector<int32_t> indices_in(ClassNames& classes, bool numbers_may_index,
                                  const std::function<std::string(int32_t)>& example) const;

 private:
  std::unordered_map<std::string, int32_t> numbers_;
};

/// How many samples each class has.
std::vector<int64_t> class_sizes(const SampleList& samples, size_t classes);

}  // namespace trainer
