#include "trainer/data/labels.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "trainer/core/error.h"
#include "trainer/core/random.h"
#include "trainer/core/table.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

// The name without what hides a slip: case, a final full stop, full-width letters, and whether
// an accent is part of its Latin letter or, as macOS has it, follows it.
std::string outline(std::string_view name) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    const auto byte = [&](size_t ahead) {
      return i + ahead < name.size() ? static_cast<uint8_t>(name[i + ahead]) : 0;
    };
    if (byte(0) == 0xcc && !result.empty()) {
      result.back() = '?';
      ++i;
    } else if (byte(0) >= 0xc3 && byte(0) <= 0xc8) {
      result += '?';
      ++i;
    } else if (byte(0) == 0xef && (byte(1) == 0xbc || byte(1) == 0xbd)) {
      result += static_cast<char>(' ' + 64 * (byte(1) & 1) + (byte(2) & 63));
      i += 2;
    } else {
      result += name[i];
    }
  }
  return to_lower(result.substr(0, result.find_last_not_of(". ") + 1));
}

std::string accent_note(std::string_view left, std::string_view right) {
  const auto decomposed = [](std::string_view name) { return name.find('\xcc') != name.npos; };
  return outline(left) == outline(right) && decomposed(left) != decomposed(right)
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

int32_t LabelNumbers::operator()(const std::string& name) {
  return numbers_.try_emplace(name, static_cast<int32_t>(numbers_.size())).first->second;
}

LabelledSamples LabelNumbers::settle(SampleList samples, ClassNames classes,
                                     bool numbers_may_index) const {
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
  const bool indexed = numbers_may_index && !std::ranges::all_of(classes, [](const auto& name) {
                         return whole_number(name).has_value();
                       });
  std::unordered_map<std::string_view, int32_t> indices;
  for (int32_t i = 0; i < std::ssize(classes); ++i) indices[classes[i]] = i;

  std::vector<int32_t> settled;
  for (const std::string& name : names) {
    const auto named = indices.find(name);
    settled.push_back(named != indices.end() ? named->second
                                             : (indexed ? whole_number(name).value_or(-1) : -1));
    if (settled.back() >= 0 && settled.back() < std::ssize(classes)) continue;
    const auto example = std::ranges::find(samples.labels, std::ssize(settled) - 1);
    const auto alike = std::ranges::find(classes, outline(name), outline);
    const std::string closest = alike != classes.end() ? *alike : nearest(name, classes);
    throw InputError(
        "{} is of the class '{}', which is not among the {} classes of training; the nearest is "
        "'{}'{}",
        to_valid_utf8(samples.name(example - samples.labels.begin())), name, classes.size(),
        closest, accent_note(name, closest));
  }
  for (int32_t& label : samples.labels) label = settled[label];
  return {std::move(classes), std::move(samples)};
}

SampleList hold_out(SampleList& samples, double share) {
  std::map<int32_t, std::vector<std::pair<uint64_t, size_t>>> by_class;
  for (size_t i = 0; i < samples.paths.size(); ++i)
    by_class[samples.labels[i]].emplace_back(
        Rng(checksum(samples.paths[i]), Purpose::kOrder).bits(), i);
  std::vector<bool> held(samples.paths.size());
  for (auto& [label, members] : by_class) {
    std::ranges::sort(members);
    const size_t wanted =
        std::max<size_t>(std::lround(share * static_cast<double>(members.size())), 1);
    for (const auto& member : std::span(members).first(std::min(wanted, members.size() - 1)))
      held[member.second] = true;
  }
  SampleList taken{.root = samples.root, .paths = {}, .labels = {}, .archives = samples.archives};
  const auto divide = [&]<class T>(std::vector<T> SampleList::* column) {
    std::vector<T> all = std::exchange(samples.*column, {});
    for (size_t i = 0; i < all.size(); ++i)
      ((held[i] ? taken : samples).*column).push_back(std::move(all[i]));
  };
  divide(&SampleList::paths);
  divide(&SampleList::labels);
  divide(&SampleList::frame_counts);
  divide(&SampleList::members);
  return taken;
}

std::vector<int64_t> class_sizes(const SampleList& samples, size_t classes) {
  std::vector<int64_t> sizes(classes);
  for (const int32_t label : samples.labels) ++sizes[label];
  return sizes;
}

}  // namespace trainer
