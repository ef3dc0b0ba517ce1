#include "dataset/spec.h"

namespace trainer {

DataSpec data_spec(const Config& config, LabelKind labels) {
  const Config::DataLoader& data = config.data_loader;
  DataSpec spec{.origins = Origins(config),
                .root = data.data_path,
                .search_root = config.is_video() && !config.video.data_root.empty()
                                   ? config.video.data_root
                               : data.data_root.empty() ? data.data_path
                                                        : data.data_path / data.data_root,
                .label_file = data.label_file,
                .class_map = data.class_map,
                .mapped_only = data.mapped_only && !data.class_map.empty(),
                .table = {.kind = labels,
                          .media = config.is_video() ? Media::kVideos : Media::kImages,
                          .path_column = data.path_column,
                          .label_columns = data.label_columns,
                          .separator = data.label_separator,
                          .blank = data.blank_label,
                          .uncertain = data.uncertain_label,
                          .group_column = data.group_column,
                          .split_column = data.split_column,
                          .skips_other_splits = !data.train_split.empty(),
                          .class_from = data.class_from,
                          .first_label = data.first_label,
                          .skip_missing = data.skip_missing,
                          .ignored = {data.data_path, data.ignore}},
                .named = {},
                .holdout = data.holdout,
                .folds = data.folds,
                .fold = data.fold,
                .listed_classes = config.model.num_classes,
                .final_test = config.video.final_test,
                .exclude = data.exclude,
                .corrections = data.corrections};
  for (size_t i = 0;
       const std::string& name : {data.train_split, data.val_split, data.test_split}) {
    spec.named.at(i) = !name.empty();
    if (!name.empty()) spec.table.split_names.at(i) = {name};
    ++i;
  }
  for (const std::string& file : data.split_files) {
    if (data.split_column.empty()) spec.table.split_files.push_back(data.data_path / file);
  }
  return spec;
}

}  // namespace trainer
