#pragma once

#include <map>
#include <span>
#include <string>

#include "core/disjoint_sets.h"

namespace trainer {

/// How unlike two samples are: 0 for the same picture, and about 1 for unrelated ones.
struct Link {
  int32_t first;
  int32_t second;
  float distance = 0;
};

/// One kind of evidence on which samples are relatives. Links beyond `reach` join nothing, but show
/// how near the others come.
struct Evidence {
  std::vector<Link> links;
  float reach = 0;
  /// A set stands out if all else is this many times as far from it as its members are apart.
  float gap = 1;
};

/// Gathers samples into groups of relatives.
class Groups {
 public:
  /// Samples that have the same name start in one group. `strata` are as strata_of() gives them.
  Groups(std::vector<std::string> names, const std::vector<int32_t>& strata);

  void join(int32_t first, int32_t second);
  /// Joins the sets that stand out, unless they would make too large a group. A chain of
  /// look-alikes does not stand out, as something is always nearly as close to it as its own links.
  void join_by(Evidence evidence);

  /// Each sample's group, by the least name in it, so that the order of the files does not matter.
  std::vector<std::string> names() const;

 private:
  struct Makeup {
    int64_t size = 0;
    /// Negative unless all members have the same.
    int32_t stratum = -1;

    Makeup operator+(const Makeup& other) const;
  };

  /// Returns whether the links' samples were few enough to be joined.
  bool join_if_few(std::span<const Link> links);

  std::vector<std::string> names_;
  DisjointSets sets_;
  /// By each set's root.
  std::vector<Makeup> makeups_;
  std::map<int32_t, int64_t> stratum_sizes_;
};

}  // namespace trainer
