#pragma once

#include "config/origins.h"
#include "dataset/sources/label_table.h"

namespace trainer {

/// Where the files and their labels are.
struct DataSpec {
  Origins origins;
  fs::path root;
  /// Where the files of a table are looked for.
  fs::path search_root;
  fs::path label_file;
  fs::path class_map;
  bool mapped_only;
  /// How tables are read. It also holds the medium, the kind of label, and the splits' names.
  TableFormat table;
  /// For each split, whether the config names it, in which case it must be found.
  std::array<bool, 3> named;
  double holdout;
  int folds;
  int fold;
  /// The least number of classes in a video list.
  int listed_classes;
  bool final_test;
  fs::path exclude;
  fs::path corrections;

  bool is_video() const { return table.media == Media::kVideos; }
  /// Videos have plain lists of their own, unless a key asks for more than those have.
  bool has_video_lists() const {
    return is_video() && table.kind == LabelKind::kClass && table.path_column.empty() &&
           table.label_columns.empty() && table.group_column.empty() && !table.divides_rows() &&
           table.class_from == ClassFrom::kUnset;
  }
};

/// What the keys say of the data, whose labels are of this kind.
DataSpec data_spec(const Config& config, LabelKind labels);

}  // namespace trainer
