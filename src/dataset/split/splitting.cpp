#include "dataset/split/splitting.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "core/random.h"
#include "dataset/label_rows.h"

namespace trainer {
namespace {

// What goes to one side as a whole: a group, or else a sample.
struct Unit {
  uint64_t order;
  /// The index of the unit's first sample.
  size_t index;
  int64_t size;

  auto operator<=>(const Unit&) const = default;
};

struct Units {
  /// Each list is shuffled by name.
  std::map<int32_t, std::vector<Unit>> by_stratum;
  /// For each sample, the index of its unit.
  std::vector<size_t> of_sample;
};

// A group that spans classes counts for the rarest of them.
Units units_of(const SampleList& samples) {
  std::vector<int32_t> strata = strata_of(samples);
  std::map<int32_t, int64_t> stratum_sizes;
  for (const int32_t stratum : strata) ++stratum_sizes[stratum];
  const auto rarity = [&](size_t i) { return std::pair{stratum_sizes[strata[i]], strata[i]}; };

  Units units{{}, std::vector<size_t>(strata.size())};
  std::vector<int32_t> sizes(strata.size());
  std::unordered_map<std::string_view, size_t> firsts;
  const bool grouped = !samples.groups.empty();
  for (size_t i = 0; i < strata.size(); ++i) {
    const size_t first = grouped ? firsts.try_emplace(samples.groups[i], i).first->second : i;
    units.of_sample[i] = first;
    ++sizes[first];
    if (first != i && rarity(i) < rarity(first)) strata[first] = strata[i];
  }
  for (size_t i = 0; i < strata.size(); ++i) {
    if (sizes[i] == 0) continue;
    const std::string& name = (grouped ? samples.groups : samples.paths)[i];
    units.by_stratum[strata[i]].push_back(
        {Rng(checksum(name), Purpose::kOrder).bits(), i, sizes[i]});
  }
  for (auto& [stratum, members] : units.by_stratum) std::ranges::sort(members);
  return units;
}

// The side that each unit's open samples must take. A relative in training decides, since a sample
// that is held out with one would be worth nothing.
Sides sides_of_units(const Units& units, const Sides& settled) {
  Sides sides(settled.size());
  for (size_t i = 0; i < settled.size(); ++i) {
    std::optional<bool>& side = sides[units.of_sample[i]];
    if (settled[i] && side != false) side = settled[i];
  }
  return sides;
}

std::vector<bool> sides_of_samples(const Units& units, const Sides& of_units,
                                   const Sides& settled) {
  std::vector<bool> held(settled.size());
  for (size_t i = 0; i < held.size(); ++i)
    held[i] = settled[i].value_or(of_units[units.of_sample[i]] == true);
  return held;
}

}  // namespace

SampleList take_samples(SampleList& samples, const std::vector<bool>& chosen) {
  SampleList taken{.root = samples.root,
                   .paths = {},
                   .labels = {},

                   .rows = samples.rows};
  const auto divide = [&]<class T>(std::vector<T> SampleList::* column) {
    std::vector<T>& all = samples.*column;
    size_t kept = 0;
    for (size_t i = 0; i < all.size(); ++i) {
      if (chosen[i]) {
        (taken.*column).push_back(std::move(all[i]));
      } else {
        std::swap(all[kept++], all[i]);
      }
    }
    all.resize(kept);
  };
  divide(&SampleList::paths);
  divide(&SampleList::labels);
  divide(&SampleList::frame_counts);

  divide(&SampleList::groups);
  divide(&SampleList::leaked);
  return taken;
}

std::vector<int32_t> strata_of(const SampleList& samples) {
  if (!samples.rows) return samples.labels;
  const std::vector<int64_t> sizes = class_sizes(samples, samples.rows->width);
  std::vector<int32_t> strata(samples.labels.size(), -1);
  for (size_t i = 0; i < strata.size(); ++i) {
    for (const int32_t tag : samples.rows->tags_of(samples.labels[i])) {
      if (tag >= 0 && (strata[i] < 0 || sizes[tag] < sizes[strata[i]])) strata[i] = tag;
    }
  }
  return strata;
}

std::vector<bool> choose_holdout(const SampleList& samples, double share, Sides settled) {
  settled.resize(samples.paths.size());
  const Units units = units_of(samples);
  Sides sides = sides_of_units(units, settled);
  for (const auto& [stratum, members] : units.by_stratum) {
    int64_t total = 0;
    int64_t taken = 0;
    bool has_training = false;
    std::vector<Unit> open;
    for (const Unit& unit : members) {
      total += unit.size;
      taken += sides[unit.index] == true ? unit.size : 0;
      has_training = has_training || sides[unit.index] == false;
      if (!sides[unit.index]) open.push_back(unit);
    }
    if (!has_training && !open.empty()) open.pop_back();
    const int64_t wanted = std::lround(share * static_cast<double>(total));
    for (const Unit& unit : open) {
      // A unit goes if that leaves the count nearer to what is wanted.
      if (taken > 0 && 2 * taken + unit.size > 2 * wanted) continue;
      sides[unit.index] = true;
      taken += unit.size;
    }
  }
  return sides_of_samples(units, sides, settled);
}

Sides keep_large_groups(const SampleList& samples, double share, Sides settled) {
  settled.resize(samples.paths.size());
  const Units units = units_of(samples);
  const Sides sides = sides_of_units(units, settled);
  for (const auto& [stratum, members] : units.by_stratum) {
    int64_t total = 0;
    for (const Unit& unit : members) total += unit.size;
    const int64_t most = std::max<int64_t>(2 * std::lround(share * static_cast<double>(total)),
                                           std::ranges::min(members, {}, &Unit::size).size);
    for (const Unit& unit : members) {
      if (unit.size > most && !sides[unit.index]) settled[unit.index] = false;
    }
  }
  return settled;
}

std::vector<bool> choose_fold(const SampleList& samples, int folds, int fold, Sides settled) {
  settled.resize(samples.paths.size());
  if (std::ranges::count(settled, std::optional<bool>()) == std::ssize(settled)) {
    std::vector<bool> held;
    for (const int own : folds_of(samples, folds)) held.push_back(own == fold);
    return held;
  }
  // Later samples go by their names alone, so that the runs of all folds agree on them.
  const Units units = units_of(samples);
  Sides sides = sides_of_units(units, settled);
  for (const auto& [stratum, members] : units.by_stratum) {
    for (const Unit& unit : members)
      sides[unit.index] = sides[unit.index].value_or(std::cmp_equal(unit.order % folds, fold));
  }
  return sides_of_samples(units, sides, settled);
}

std::vector<int> folds_of(const SampleList& samples, int folds) {
  Units units = units_of(samples);
  std::vector<int> parts(samples.paths.size());
  // Each part's samples of this stratum, and of all.
  std::vector<std::pair<int64_t, int64_t>> sizes(folds);
  for (auto& [stratum, members] : units.by_stratum) {
    for (auto& size : sizes) size.first = 0;
    std::ranges::stable_sort(members, std::greater{}, &Unit::size);
    for (const Unit& unit : members) {
      const auto emptiest = std::ranges::min_element(sizes);
      emptiest->first += unit.size;
      emptiest->second += unit.size;
      parts[unit.index] = static_cast<int>(emptiest - sizes.begin());
    }
  }
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = parts[units.of_sample[i]];
  return parts;
}

std::vector<int64_t> evenly_spaced(int64_t count, int64_t most) {
  std::vector<int64_t> indices(std::min(count, most));
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = i * count / std::ssize(indices);
  return indices;
}

SampleList exemplars_of(const SampleList& samples) {
  constexpr int64_t kExemplars = 1024;
  constexpr int64_t kMinOfEach = 2;
  std::map<int32_t, std::vector<int64_t>> members;
  for (int64_t i = 0; const int32_t stratum : strata_of(samples)) members[stratum].push_back(i++);
  SampleList few{samples.root, {}, {}, {}, samples.rows};
  for (const auto& [stratum, all] : members) {
    const int64_t share = std::max(kExemplars / std::ssize(members), kMinOfEach);
    for (const int64_t place : evenly_spaced(std::ssize(all), share)) {
      const int64_t i = all[place];
      few.paths.push_back(samples.paths[i]);
      few.labels.push_back(samples.labels[i]);
      if (!samples.frame_counts.empty()) few.frame_counts.push_back(samples.frame_counts[i]);
      if (!samples.groups.empty()) few.groups.push_back(samples.groups[i]);
    }
  }
  return few;
}

std::vector<int32_t> group_numbers(const SampleList& samples) {
  std::vector<int32_t> numbers(samples.groups.size());
  std::ranges::transform(samples.groups, numbers.begin(), LabelEncoder());
  return numbers;
}

}  // namespace trainer
