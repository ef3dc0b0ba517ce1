#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace trainer {

/// What a key accepts beyond its type. The bounds apply to a number or to each item of a list.
struct Rule {
  static constexpr unsigned kAnyLength = ~0U;

  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool low_excluded = false;
  bool high_excluded = false;
  /// Bit n is set if a list may have n items.
  unsigned lengths = kAnyLength;
  bool ascending = false;
  /// False for a key that is accepted only because CoTNet's files have it.
  bool has_effect = true;

  template <class... Counts>
  constexpr Rule items(Counts... counts) const {
    Rule rule = *this;
    rule.lengths = ((1U << counts) | ...);
    return rule;
  }

  constexpr Rule in_order() const {
    Rule rule = *this;
    rule.ascending = true;
    return rule;
  }
};

namespace rules {

inline constexpr Rule kAny{};
inline constexpr Rule kNoEffect{.has_effect = false};
inline constexpr Rule kPositive{.low = 0, .low_excluded = true};
inline constexpr Rule kFraction{.low = 0, .high = 1};
inline constexpr Rule kBelowOne{.low = 0, .high = 1, .high_excluded = true};

constexpr Rule at_least(double low) { return {.low = low}; }
constexpr Rule at_most(double high) { return {.high = high}; }
constexpr Rule within(double low, double high) { return {.low = low, .high = high}; }

}  // namespace rules
}  // namespace trainer
