#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

namespace trainer {

/// Union-find over the numbers below a count.
class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int32_t root(int32_t member) const {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  /// The joined set keeps the root of `first`.
  void join(int32_t first, int32_t second) {
    const int32_t kept = root(first);
    parents_[root(second)] = kept;
  }

 private:
  mutable std::vector<int32_t> parents_;
};

}  // namespace trainer
