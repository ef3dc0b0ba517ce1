#include "dataset/labels.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <span>

#include "core/encoding.h"
#include "core/error.h"
#include "core/table.h"
#include "core/text.h"
#include "dataset/class_matching.h"
#include "dataset/label_rows.h"

namespace trainer {
namespace {

// Folds a name and drops its trailing dots and spaces, so that look-alikes compare equal.
std::string outline(std::string_view name) {
  return fold_text(name.substr(0, name.find_last_not_of(". ") + 1));
}

std::string accent_note(std::string_view left, std::string_view right) {
  return left != right && compose_text(left) == compose_text(right)
             ? "; one has its accents as separate characters (NFD), as macOS writes them"
             : "";
}

void warn_of_look_alikes(const ClassNames& classes) {
  int warnings_left = 5;  // more are no slips, as with a class for each letter in both cases
  std::unordered_map<std::string, std::string_view> first_with;
  for (const std::string& name : classes) {
    const auto [other, is_new] = first_with.try_emplace(outline(name), name);
    if (is_new || warnings_left-- <= 0) continue;
    spdlog::warn("'{}' and '{}' look alike, but are two classes{}", other->second, name,
                 accent_note(other->second, name));
  }
}

}  // namespace

int32_t LabelEncoder::operator()(const std::string& name) {
  return numbers_.try_emplace(name, static_cast<int32_t>(numbers_.size())).first->second;
}

std::vector<int32_t> LabelEncoder::indices_in(
    ClassNames& classes, bool numbers_may_index,
    const std::function<std::string(int32_t)>& example) const {
  ClassNames names(numbers_.size());
  for (const auto& [name, number] : numbers_) {
    const bool has_point = numbers_may_index && name.find('.') != std::string::npos;
    const std::optional<int> whole = has_point ? whole_number(name) : std::nullopt;
    names[number] = whole ? std::to_string(*whole) : to_valid_utf8(name);
  }
  if (classes.empty()) {
    classes = names;
    std::ranges::sort(classes, natural_less);
    classes.erase(std::ranges::unique(classes).begin(), classes.end());
    warn_of_look_alikes(classes);
  }
  take_short_names(names, classes);
  std::vector<int32_t> indices = match_classes(names, classes, numbers_may_index);
  for (int32_t number = 0; number < std::ssize(names); ++number) {
    if (indices[number] >= 0) continue;
    const std::string& name = names[number];
    const auto alike = std::ranges::find(classes, outline(name), outline);
    const std::string closest = alike != classes.end() ? *alike : nearest(name, classes);
    throw UnknownClassError(
        "{} is of the class '{}', which is not among the {} classes of training; the nearest is "
        "'{}'{}",
        to_valid_utf8(example(number)), name, classes.size(), closest, accent_note(name, closest));
  }
  return indices;
}

LabelledSamples LabelEncoder::assign_classes(SampleList samples, ClassNames classes,
                                             bool numbers_may_index) const {
  const std::vector<int32_t> indices = indices_in(classes, numbers_may_index, [&](int32_t number) {
    return samples.name(std::ranges::find(samples.labels, number) - samples.labels.begin());
  });
  for (int32_t& label : samples.labels) label = indices[label];
  return {std::move(classes), std::move(samples)};
}

std::vector<int64_t> class_sizes(const SampleList& samples, size_t classes) {
  std::vector<int64_t> sizes(classes);
  for (const int32_t label : samples.labels) {
    for (const int32_t owner : samples.rows ? samples.rows->tags_of(label) : std::span(&label, 1)) {
      if (owner >= 0) ++sizes[owner];
    }
  }
  return sizes;
}

}  // namespace trainer
