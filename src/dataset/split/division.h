#pragma once

#include "core/json.h"
#include "dataset/spec.h"
#include "dataset/split/groups.h"
#include "dataset/split/record.h"

namespace trainer {

/// Where the listed samples go: those of the training list, then validation's, then the test's.
struct Division {
  std::vector<uint8_t> held_out;
  /// 1 for a training file that is also scored, and so is not used.
  std::vector<uint8_t> dropped;
  /// Empty if no sample has a relative.
  std::vector<std::string> groups;

  /// Moves the samples, gives them their groups, and marks those that have a relative in training.
  void apply(Splits& splits) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Division, held_out, dropped, groups)

/// What the experiment's folder holds.
struct EarlierRun {
  std::optional<SplitRecord> record{};
  bool has_snapshot = false;
  /// Whether a release that kept no record wrote the snapshot.
  bool predates_records = false;
};

/// Divides listed samples so that relatives stay together, and no sample leaves its recorded side.
class Divider {
 public:
  /// `spec` and `listed` must outlive this.
  Divider(const DataSpec& spec, const Splits& listed, EarlierRun earlier);

  /// All listed samples in the order of a Division, with their strata for labels.
  const SampleList& samples() const { return all_; }
  /// Whether there are new pictures, whose relatives are not known. It warns if there are more than
  /// `most`.
  bool should_compare(size_t most) const;
  /// Without `look_alikes`, the recorded groups hold. Throws InputError if nothing can be held out.
  Division divide(std::vector<Evidence> look_alikes) const;
  /// Nothing if the user gave the splits, and there is nothing to add to them.
  std::optional<SplitRecord> record_of(const Division& division, bool has_searched) const;

 private:
  bool makes_holdout() const { return listed_.val.paths.empty(); }
  bool is_unchanged(size_t sample) const;
  bool has_news() const;
  std::vector<uint8_t> hold_out(const std::vector<std::string>& groups) const;
  std::vector<SplitRecord::Row> rows_of_all(bool with_checksums) const;
  std::vector<std::string> own_groups() const;
  void drop_scored_files();

  const DataSpec& spec_;
  const Splits& listed_;
  EarlierRun earlier_;
  SampleList all_;
  std::vector<Split> listed_in_;
  std::vector<std::vector<int32_t>> copies_;
  /// Empty if the user gave the splits, and they are too large to look into.
  std::vector<SplitRecord::Row> rows_;
  std::vector<const SplitRecord::Row*> recorded_;
  std::vector<uint8_t> dropped_;
};

/// "holdout 0.15" or "fold 2 of 5".
std::string holdout_rule(const DataSpec& spec);

/// Chooses the validation samples knowing only the identical files and data_loader.group_column.
/// Throws InputError if none can be held out.
std::vector<bool> choose_plainly(const DataSpec& spec, const SampleList& train);

}  // namespace trainer
