#include "dataset/split/division.h"

#include <spdlog/spdlog.h>
#include <ranges>
#include <unordered_set>

#include "core/fingerprint.h"
#include "core/folders.h"
#include "core/text.h"
#include "dataset/label_rows.h"
#include "dataset/split/copies.h"
#include "dataset/split/splitting.h"
#include "dataset/split/versions.h"

namespace trainer {
namespace {

template <class AnySplits>
auto lists_in(AnySplits& splits) {
  std::vector lists{&splits.train, &splits.val};
  if (splits.test) lists.push_back(&*splits.test);
  return lists;
}

SampleList concatenated(const std::vector<const SampleList*>& lists) {
  SampleList all;
  for (const SampleList* list : lists) {
    std::ranges::copy(strata_of(*list), std::back_inserter(all.labels));
    for (int64_t i = 0; i < std::ssize(list->paths); ++i) all.paths.push_back(list->name(i));
  }
  return all;
}

std::vector<uint64_t> label_digests(const std::vector<const SampleList*>& lists) {
  std::vector<uint64_t> digests;
  for (const SampleList* list : lists) {
    for (const int32_t label : list->labels)
      digests.push_back(
          list->rows ? Fingerprint(list->rows->tags_of(label), list->rows->values_of(label)).value()
                     : label);
  }
  return digests;
}

// Splits in folders of their own share no path, and at this size nothing else is looked for.
bool are_beyond_search(const std::vector<const SampleList*>& lists) {
  const SampleList& train = *lists[0];
  return train.paths.size() > kMaxSearchedForCopies && train.groups.empty() &&
         std::ranges::count(lists, train.root, &SampleList::root) == 1;
}

void join_copies(Groups& groups, const std::vector<std::vector<int32_t>>& copies) {
  for (const std::vector<int32_t>& set : copies) {
    for (const int32_t sample : set) groups.join(set[0], sample);
  }
}

// Nothing if that leaves a side empty.
std::optional<std::vector<bool>> choose_by_rule(const DataSpec& spec, const SampleList& train,
                                                const Sides& settled) {
  std::vector<bool> held = spec.folds == 0 ? choose_holdout(train, spec.holdout, settled)
                                           : choose_fold(train, spec.folds, spec.fold, settled);
  const auto count = std::ranges::count(held, true);
  if (count == 0 || count == std::ssize(held)) return std::nullopt;
  return held;
}

}  // namespace

std::string holdout_rule(const DataSpec& spec) {
  return spec.folds == 0 ? fmt::format("holdout {}", spec.holdout)
                         : fmt::format("fold {} of {}", spec.fold, spec.folds);
}

std::vector<bool> choose_plainly(const DataSpec& spec, const SampleList& train) {
  const bool has_groups = !spec.table.group_column.empty();
  SampleList grouped = train;
  if (!has_groups) grouped.groups = train.paths;
  Groups groups(grouped.groups, train.labels);
  join_copies(groups, find_copies(train));
  const std::vector<std::string> given = std::exchange(grouped.groups, groups.names());
  if (const auto held = choose_by_rule(spec, grouped, {})) return *held;
  grouped.groups = given;
  if (const auto held = choose_by_rule(spec, grouped, {})) return *held;
  if (spec.folds == 0)
    spec.origins.refuse("data_loader.holdout", "no class has a second {} to hold out",
                        has_groups ? "group" : "sample");
  spec.origins.refuse("data_loader.folds", "there are fewer than {} {}", spec.folds,
                      has_groups ? "groups" : "samples");
}

void Division::apply(Splits& splits) const {
  auto next = groups.begin();
  for (SampleList* list : lists_in(splits)) {
    const int64_t count = groups.empty() ? 0 : std::ssize(list->paths);
    list->groups.assign(next, next + count);
    next += count;
  }
  std::vector<bool> held;
  for (size_t i = 0; i < dropped.size(); ++i) {
    if (dropped[i] == 0) held.push_back(held_out[i] != 0);
  }
  take_samples(splits.train, {dropped.begin(), dropped.end()});
  if (splits.val.paths.empty()) splits.val = take_samples(splits.train, held);

  const std::unordered_set<std::string_view> trained(splits.train.groups.begin(),
                                                     splits.train.groups.end());
  for (SampleList* list : lists_in(splits) | std::views::drop(1)) {
    for (const std::string& group : list->groups)
      list->leaked.push_back(trained.contains(group) ? 1 : 0);
    if (std::ranges::count(list->leaked, 1) == 0) list->leaked.clear();
  }
}

Divider::Divider(const DataSpec& spec, const Splits& listed, EarlierRun earlier)
    : spec_(spec),
      listed_(listed),
      earlier_(std::move(earlier)),
      dropped_(listed.train.paths.size()) {
  const std::vector<const SampleList*> lists = lists_in(listed);
  if (!makes_holdout() && !earlier_.record && are_beyond_search(lists)) return;
  all_ = concatenated(lists);
  copies_ = find_copies(all_);
  rows_ = rows_of_all(/*with_checksums=*/earlier_.record.has_value());
  for (const SplitRecord::Row& row : rows_) listed_in_.push_back(row.split);
  recorded_ = earlier_.record ? earlier_.record->find(rows_)
                              : std::vector<const SplitRecord::Row*>(rows_.size());
  // However many files there are, a path that is listed twice is one file.
  std::unordered_map<std::string_view, int32_t> scored;
  for (auto i = static_cast<int32_t>(rows_.size()); i-- > 0;) {
    if (listed_in_[i] != Split::kTrain) {
      scored[rows_[i].path] = i;
    } else if (const auto same = scored.find(rows_[i].path); same != scored.end()) {
      copies_.push_back({i, same->second});
    }
  }
  drop_scored_files();
}

std::vector<SplitRecord::Row> Divider::rows_of_all(bool with_checksums) const {
  std::vector<SplitRecord::Row> rows;
  for (uint8_t split = 0; const SampleList* list : lists_in(listed_)) {
    std::ranges::move(rows_of(*list, static_cast<Split>(split++), spec_.root,
                              with_checksums && all_.paths.size() <= kMaxSearchedForCopies),
                      std::back_inserter(rows));
  }
  return rows;
}

// A file that has been trained on stays: it is then its copy's score that does not count.
void Divider::drop_scored_files() {
  if (earlier_.has_snapshot && !earlier_.record) return;
  for (const std::vector<int32_t>& set : copies_) {
    if (listed_in_[set.back()] == Split::kTrain) continue;
    for (const int32_t i : set) {
      const bool was_trained = recorded_[i] != nullptr && recorded_[i]->split == Split::kTrain;
      if (listed_in_[i] == Split::kTrain && !was_trained) dropped_[i] = 1;
    }
  }
  const auto count = std::ranges::count(dropped_, 1);
  if (count == std::ssize(dropped_)) {
    dropped_.assign(count, 0);
  } else if (count > 0) {
    spdlog::info("Left out of training: {} that {} also scored, such as {}", counted(count, "file"),
                 count == 1 ? "is" : "are",
                 listed_.train.name(std::ranges::find(dropped_, 1) - dropped_.begin()));
  }
}

bool Divider::is_unchanged(size_t sample) const {
  return recorded_[sample] != nullptr && recorded_[sample]->checksum == rows_[sample].checksum;
}

bool Divider::has_news() const {
  for (size_t i = 0; i < rows_.size(); ++i) {
    if (!is_unchanged(i) && (i >= dropped_.size() || dropped_[i] == 0)) return true;
  }
  return false;
}

bool Divider::should_compare(size_t most) const {
  if (spec_.is_video() || !has_news()) return false;
  if (rows_.size() > most)
    spdlog::warn(
        "more than {} images are not searched for near copies; if some are related, name their "
        "groups in a table",
        most);
  return rows_.size() <= most;
}

// A sample without a group in its table is a group of its own.
std::vector<std::string> Divider::own_groups() const {
  std::vector<std::string> names;
  for (const SampleList* list : lists_in(listed_)) {
    for (size_t i = 0; i < list->paths.size(); ++i) {
      names.push_back(!list->groups.empty()
                          ? list->groups[i]
                          : (list == &listed_.train ? list->paths[i] : rows_[names.size()].path));
    }
  }
  return names;
}

std::vector<uint8_t> Divider::hold_out(const std::vector<std::string>& groups) const {
  SampleList train = listed_.train;
  take_samples(train, {dropped_.begin(), dropped_.end()});
  SampleList grouped = train;
  grouped.groups.clear();
  Sides settled;
  const bool is_binding = earlier_.record && earlier_.record->made_by == holdout_rule(spec_);
  for (size_t i = 0; i < dropped_.size(); ++i) {
    if (dropped_[i] != 0) continue;
    grouped.groups.push_back(groups[i]);
    settled.push_back(is_binding && recorded_[i] != nullptr
                          ? std::optional(recorded_[i]->split != Split::kTrain)
                          : std::nullopt);
  }
  if (spec_.folds == 0) settled = keep_large_groups(grouped, spec_.holdout, std::move(settled));
  // A run without a record made its holdout plainly, and keeps it.
  auto held = earlier_.predates_records && !earlier_.record
                  ? std::nullopt
                  : choose_by_rule(spec_, grouped, settled);
  if (!held) held = choose_plainly(spec_, train);
  std::vector<uint8_t> all(dropped_.size());
  for (size_t i = 0, next = 0; i < all.size(); ++i)
    all[i] = dropped_[i] == 0 && (*held)[next++] ? 1 : 0;
  return all;
}

Division Divider::divide(std::vector<Evidence> look_alikes) const {
  if (rows_.empty()) return {dropped_, dropped_, {}};
  Groups groups(own_groups(), all_.labels);
  join_copies(groups, copies_);
  std::unordered_map<std::string_view, int32_t> firsts;
  for (int32_t i = 0; i < std::ssize(rows_) && look_alikes.empty(); ++i) {
    if (is_unchanged(i) && !recorded_[i]->group.empty())
      groups.join(firsts.try_emplace(recorded_[i]->group, i).first->second, i);
  }
  if (has_news() && (makes_holdout() || all_.paths.size() <= kMaxSearchedForCopies))
    look_alikes.push_back(find_versions(all_.paths, label_digests(lists_in(listed_)), listed_in_));
  for (Evidence& evidence : look_alikes) groups.join_by(std::move(evidence));

  Division division{{}, dropped_, groups.names()};
  division.held_out =
      makes_holdout() ? hold_out(division.groups) : std::vector<uint8_t>(dropped_.size());
  if (std::unordered_set<std::string_view>(division.groups.begin(), division.groups.end()).size() ==
      rows_.size())
    division.groups.clear();
  return division;
}

std::optional<SplitRecord> Divider::record_of(const Division& division, bool has_searched) const {
  if (!makes_holdout() && !has_searched && !earlier_.record && division.groups.empty())
    return std::nullopt;
  SplitRecord record{makes_holdout() ? holdout_rule(spec_) : std::string(SplitRecord::kGiven), {}};
  const std::vector<std::string> groups = division.groups.empty() ? own_groups() : division.groups;
  std::vector<SplitRecord::Row> rows =
      earlier_.record ? rows_ : rows_of_all(/*with_checksums=*/true);
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool is_listed_to_train = i < dropped_.size();
    if (is_listed_to_train && dropped_[i] != 0) continue;
    SplitRecord::Row& row = record.rows.emplace_back(std::move(rows[i]));
    row.group = groups[i];
    if (is_listed_to_train && division.held_out[i] != 0) row.split = Split::kVal;
  }
  return record;
}

}  // namespace trainer
