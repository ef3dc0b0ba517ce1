#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace trainer {

/// How the program treats a key, apart from using its value.
enum class Trait : uint16_t {
  /// Part of the model's spec, which a snapshot stores and hands down to eval, predict and export.
  kInherited = 1 << 0,
  /// A resumed run may not change the key.
  kFixed = 1 << 1,
  /// The key decides which tensors a model has, or what they mean.
  kShapesModel = kInherited | kFixed,
  /// A resumed run may change the key only with a new optimizer.
  kShapesOptimizer = 1 << 2,
  /// The key may differ between ranks.
  kPerRank = 1 << 3,
  /// timm's config.json has the key under the same name.
  kOnCard = 1 << 4,
  /// The key causes host work within a step, which a CUDA graph would miss.
  kPreventsGraph = 1 << 5,
  /// Keys with these traits are refused for other media or other models.
  kForImages = 1 << 6,
  kForBuiltIn = 1 << 7,
  kForDropBlock = 1 << 8,
  kForZen = 1 << 9,
  kForNes = 1 << 10,
  /// The key says where the samples and their labels are, and init may set it.
  kFindsLabels = 1 << 11,
  /// The key changes how files are decoded, which timm cannot be told. init may set it.
  kSetsPixels = 1 << 12,
};

/// A key has an effect only if one of these terms, which " or " separates, holds. A term is `key`
/// (it is turned on), `key=a|b*` (its value matches a pattern), or either after `!`.
struct When {
  explicit constexpr When(std::string_view written = {}) : terms(written) {}
  std::string_view terms;
};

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
  unsigned traits = 0;
  /// The key has an effect only if both conditions hold.
  std::array<When, 2> conditions{When(), When()};

  constexpr bool has(Trait trait) const {
    return (traits & static_cast<unsigned>(trait)) == static_cast<unsigned>(trait);
  }

  constexpr Rule operator|(Trait trait) const {
    Rule rule = *this;
    rule.traits |= static_cast<unsigned>(trait);
    return rule;
  }

  constexpr Rule operator|(When condition) const {
    Rule rule = *this;
    *std::ranges::find(rule.conditions, "", &When::terms) = condition;
    return rule;
  }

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

using enum Trait;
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
