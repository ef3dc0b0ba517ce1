#include "dataset/split/copies.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/error.h"
#include "core/folders.h"

namespace trainer {
namespace {

using Alike = std::vector<std::vector<int32_t>>;

// Divides each set by `key_of`, and keeps the parts of two or more. A key of 0 is like no other.
template <class Key>
Alike refine(const Alike& sets, Key key_of) {
  Alike parts;
  for (const std::vector<int32_t>& set : sets) {
    std::map<uint64_t, std::vector<int32_t>> by_key;
    for (const int32_t index : set) by_key[key_of(index)].push_back(index);
    for (auto& [key, part] : by_key) {
      if (key != 0 && part.size() > 1) parts.push_back(std::move(part));
    }
  }
  return parts;
}

}  // namespace

Alike find_copies(const SampleList& samples) {
  if (samples.paths.size() > kMaxSearchedForCopies) return {};
  const auto size_of = [&](int32_t i) { return size_of_file(samples.name(i)); };
  Alike sets{std::vector<int32_t>(samples.paths.size())};
  std::iota(sets[0].begin(), sets[0].end(), 0);
  sets = refine(sets, size_of);
  for (const int64_t bytes : {int64_t{1} << 10, int64_t{4} << 20})
    sets = refine(sets, [&](int32_t i) { return samples.glimpse(i, bytes); });
  return sets;
}

}  // namespace trainer
