#include "dataset/split/groups.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>
#include <utility>

namespace trainer {
namespace {

constexpr int64_t kAlwaysFew = 10;

}  // namespace

Groups::Makeup Groups::Makeup::operator+(const Makeup& other) const {
  return {size + other.size, size == 0 || stratum == other.stratum ? other.stratum : -1};
}

Groups::Groups(std::vector<std::string> names, const std::vector<int32_t>& strata)
    : names_(std::move(names)), sets_(names_.size()) {
  for (const int32_t stratum : strata) {
    makeups_.push_back({1, stratum});
    ++stratum_sizes_[stratum];
  }
  std::unordered_map<std::string_view, int32_t> firsts;
  for (int32_t i = 0; i < std::ssize(names_); ++i)
    join(firsts.try_emplace(names_[i], i).first->second, i);
}

void Groups::join(int32_t first, int32_t second) {
  const int32_t kept = sets_.root(first);
  const int32_t other = sets_.root(second);
  if (kept == other) return;
  makeups_[kept] = makeups_[kept] + makeups_[other];
  sets_.join(kept, other);
}

bool Groups::join_if_few(std::span<const Link> links) {
  std::set<int32_t> roots;
  for (const Link& link : links) roots.insert({sets_.root(link.first), sets_.root(link.second)});
  Makeup all;
  for (const int32_t root : roots) all = all + makeups_[root];
  // A long burst has one label. What is most of its class is that class's look, and no burst.
  const int64_t most =
      all.stratum < 0 ? std::ssize(names_) / 10 : 3 * stratum_sizes_[all.stratum] / 4;
  if (all.size > std::max(most, kAlwaysFew)) return false;
  for (const Link& link : links) join(link.first, link.second);
  return true;
}

// Single linkage, in which each set is judged just before it grows, and once more at the end.
void Groups::join_by(Evidence evidence) {
  struct Cluster {
    float longest_link = 0;
    std::vector<Link> undecided;
  };
  std::ranges::stable_sort(evidence.links, {}, &Link::distance);
  DisjointSets linked(names_.size());
  std::vector<Cluster> clusters(names_.size());
  const auto judge = [&](Cluster& cluster, float nearest_other) {
    if (cluster.longest_link <= evidence.reach &&
        nearest_other > evidence.gap * cluster.longest_link && join_if_few(cluster.undecided))
      cluster.undecided.clear();
  };
  for (const Link& link : evidence.links) {
    int32_t kept = linked.root(link.first);
    int32_t other = linked.root(link.second);
    if (kept == other) continue;
    for (const int32_t root : {kept, other}) judge(clusters[root], link.distance);
    if (clusters[kept].undecided.size() < clusters[other].undecided.size()) std::swap(kept, other);
    std::vector<Link>& links = clusters[kept].undecided;
    std::ranges::copy(std::exchange(clusters[other].undecided, {}), std::back_inserter(links));
    links.push_back(link);
    clusters[kept].longest_link = link.distance;
    linked.join(kept, other);
  }
  for (Cluster& cluster : clusters) judge(cluster, INFINITY);
}

std::vector<std::string> Groups::names() const {
  std::vector<std::string> least = names_;
  for (int32_t i = 0; i < std::ssize(names_); ++i)
    least[sets_.root(i)] = std::min(least[sets_.root(i)], names_[i]);
  for (int32_t i = 0; i < std::ssize(names_); ++i) least[i] = least[sets_.root(i)];
  return least;
}

}  // namespace trainer
