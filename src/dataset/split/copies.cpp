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

Alike find_copies(const SampleList& samples) {
  const bool is_packed = !samples.members.empty();
  const auto size_of = [&](int32_t i) {
    return is_packed ? int64_t{samples.members[i].size} : size_of_file(samples.name(i));
  };
  const auto hash_of_middle = [&](int64_t most) {
    return [&, most](int32_t i) -> uint64_t {
      const int64_t size = size_of(i);
      const int64_t length = std::min(size, most);
      const int64_t start = (is_packed ? samples.members[i].offset : 0) + (size - length) / 2;
      try {
        return std::hash<std::string>{}(read_part(
            is_packed ? samples.archives[samples.members[i].archive] : fs::path(samples.name(i)),
            start, length));
      } catch (const InputError&) {
        return 0;  // loading will report it
      }
    };
  };
  Alike all{std::vector<int32_t>(samples.paths.size())};
  std::iota(all[0].begin(), all[0].end(), 0);
  return refine(refine(refine(all, size_of), hash_of_middle(1 << 10)), hash_of_middle(4 << 20));
}

}  // namespace

int64_t group_duplicates(SampleList& samples) {
  if (samples.paths.size() > kMaxSearchedForCopies) return 0;
  const Alike copies = find_copies(samples);
  if (copies.empty()) return 0;
  if (samples.groups.empty()) samples.groups = samples.paths;

  // Joined groups go by the least of their names, whatever the order of the files.
  std::map<std::string, std::string> joined;
  const auto final_name = [&](std::string name) {
    for (auto next = joined.find(name); next != joined.end(); next = joined.find(name))
      name = next->second;
    return name;
  };
  int64_t count = 0;
  for (const std::vector<int32_t>& set : copies) {
    std::vector<std::string> names;
    names.reserve(set.size());
    for (const int32_t index : set) names.push_back(final_name(samples.groups[index]));
    const std::string least = std::ranges::min(names);
    for (const std::string& name : names) {
      if (name != least) joined[name] = least;
    }
    count += std::ssize(set) - 1;
  }
  for (std::string& group : samples.groups) group = final_name(group);
  return count;
}

}  // namespace trainer
