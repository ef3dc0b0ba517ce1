#pragma once

#include "dataset/spec.h"

// Where each split is, in any layout of docs/data.md.
namespace trainer {

struct Source {
  /// A table, list or folder; for shards, a name such as "train*" beside them.
  fs::path path;
  /// Set if only the rows that the table's split column gives to this split count.
  std::optional<Split> rows{};
  /// Set if only the rows whose files lie in this folder count.
  fs::path within{};
  /// Set if the split is these folders below the path, which are no part of a class's name.
  std::vector<std::string> folders{};
  /// The folders of other splits that lie inside this one, and are left out of it.
  std::vector<fs::path> without{};
  std::optional<Split> split{};

  bool is_table() const;
  bool operator==(const Source&) const = default;
};

class Sources {
 public:
  /// `spec` must outlive this. Throws InputError.
  explicit Sources(const DataSpec& spec);

  const std::optional<Source>& find(Split split) const {
    return found_.at(static_cast<size_t>(split));
  }
  /// Throws an InputError that explains the expected layout, unless the split is there.
  const Source& require(Split split) const;
  /// Whether the validation samples are taken from the training split.
  bool divides_training() const;

 private:
  void find_in_table();
  void divide_table_by_folder();

  const DataSpec& spec_;
  std::array<std::optional<Source>, 3> found_;
};

}  // namespace trainer
