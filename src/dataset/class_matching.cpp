#include "dataset/class_matching.h"

#include <algorithm>

#include "core/table.h"
#include "core/text.h"
#include "dataset/split/splitting.h"

namespace trainer {
namespace {

// `part_of` gives what stands for a class. Nothing matches unless those all differ.
template <class Part>
std::vector<int32_t> match_parts(const ClassNames& names, const ClassNames& classes, Part part_of) {
  std::vector<int32_t> matched(names.size(), -1);
  std::unordered_map<std::string_view, int32_t> indices;
  for (int32_t i = 0; i < std::ssize(classes); ++i) {
    const std::string_view part = part_of(classes[i]);
    if (part.empty() || !indices.try_emplace(part, i).second) return matched;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (const auto found = indices.find(names[i]); found != indices.end())
      matched[i] = found->second;
  }
  return matched;
}

bool has_none(const std::vector<int32_t>& matched) {
  return std::ranges::all_of(matched, [](int32_t index) { return index < 0; });
}

std::string_view whole_name(std::string_view name) { return name; }
std::string_view short_name(std::string_view name) { return short_name_and_title(name).first; }

// The folder 007 is the label 7.
ClassNames unpadded(ClassNames names) {
  for (std::string& name : names) {
    if (const std::optional<int> number = whole_number(name)) name = std::to_string(*number);
  }
  return names;
}

}  // namespace

std::pair<std::string_view, std::string_view> short_name_and_title(std::string_view name) {
  constexpr std::string_view kBetween = " \t,:;=";
  const size_t end = name.find_first_of(kBetween);
  const size_t title = name.find_first_not_of(kBetween, end);
  if (title == std::string_view::npos) return {};
  return {name.substr(0, end), name.substr(title)};
}

void take_short_names(const ClassNames& names, ClassNames& classes) {
  if (!has_none(match_parts(names, classes, whole_name)) ||
      has_none(match_parts(names, classes, short_name)))
    return;
  for (std::string& name : classes) name.resize(short_name(name).size());
}

std::vector<int32_t> match_classes(const ClassNames& names, const ClassNames& classes,
                                   bool numbers_may_index) {
  std::vector<int32_t> matched = match_parts(names, classes, whole_name);
  if (has_none(matched)) {
    matched = match_parts(names, classes, short_name);
    if (!has_none(matched)) return matched;
    matched = match_parts(names, classes,
                          [](std::string_view name) { return short_name_and_title(name).second; });
  }
  const auto is_number = [](const std::string& name) { return whole_number(name).has_value(); };
  if (std::ranges::all_of(classes, is_number)) {
    const std::vector<int32_t> by_value =
        match_parts(unpadded(names), unpadded(classes), whole_name);
    return has_none(by_value) ? matched : by_value;
  }
  if (!numbers_may_index) return matched;
  for (size_t i = 0; i < names.size(); ++i) {
    const int index = whole_number(names[i]).value_or(-1);
    if (matched[i] < 0 && index >= 0 && index < std::ssize(classes)) matched[i] = index;
  }
  return matched;
}

void keep_classes(LabelledSamples& data, ClassNames classes, bool numbers_may_index,
                  LeftOut& left_out) {
  take_short_names(data.classes, classes);
  const std::vector<int32_t> matched = match_classes(data.classes, classes, numbers_may_index);
  SampleList& samples = data.samples;
  for (int32_t& label : samples.labels) label = matched[label];
  std::vector<bool> unknown;
  unknown.reserve(samples.labels.size());
  for (const int32_t label : samples.labels) unknown.push_back(label < 0);
  for (const std::string& path : take_samples(samples, unknown).paths)
    left_out.add("samples of classes that data_loader.class_map does not name", path);
  if (samples.paths.empty())
    throw InputError("no sample in {} is of a class that data_loader.class_map names",
                     samples.root);
  data.classes = std::move(classes);
}

}  // namespace trainer
