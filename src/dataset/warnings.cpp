#include "dataset/warnings.h"

#include <spdlog/spdlog.h>

#include <set>

#include "core/archives/archive.h"
#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sample_exposure.h"
#include "dataset/sources/column_summary.h"
#include "dataset/sources/label_cells.h"

namespace trainer {
namespace {

void warn_of_another_task(const DataSpec& spec, const Source& source,
                          const LabelledSamples& train) {
  const auto warn = [&](std::string_view look, std::string_view way) {
    spdlog::warn("the labels in {} look like {}, such as '{}'; if they are, set {}", source.path,
                 look, std::ranges::max(train.classes, {}, &std::string::size), way);
  };
  const std::optional<std::string> separator = tag_separator(train.classes);
  if (spec.table.kind == LabelKind::kTags) {
    if (separator && spec.table.separator.empty())
      warn("several tags in one", fmt::format("data_loader.label_separator to '{}'", *separator));
  } else if (look_measured(train.classes, std::ssize(train.samples.paths))) {
    warn("measurements", "task=regression");
  } else if (separator) {
    warn("tags",
         fmt::format("task=multilabel and data_loader.label_separator to '{}'", *separator));
  } else if (repeats_paths(train.samples)) {
    warn("tags, as files have several rows", "task=multilabel");
  }
}

void warn_of_missing_values(const Source& source, const ClassNames& classes) {
  if (const auto blank = std::ranges::find_if(classes, is_blank_cell); blank != classes.end()) {
    spdlog::warn(
        "'{}' in {} is taken for a class; if it stands for a missing label, set "
        "data_loader.blank_label=ignore",
        *blank, source.path);
  }
  if (classes.size() > 2 && std::ranges::count(classes, "-1") > 0) {
    spdlog::warn(
        "-1 in {} is taken for a class; if it stands for a missing label, set "
        "data_loader.uncertain_label=ignore",
        source.path);
  }
}

void warn_of_odd_class_folders(const Source& source, const ClassNames& classes) {
  const auto is_scoring_split = [](const std::string& name) {
    return split_called(name).value_or(Split::kTrain) != Split::kTrain;
  };
  if (const auto odd = std::ranges::find_if(classes, is_scoring_split); odd != classes.end()) {
    spdlog::warn(
        "the class '{}' in {} is named like a split; if it is one, see data_loader.train_split, "
        "val_split and class_from",
        *odd, source.path);
  }
  const auto container = std::ranges::find_if(classes, [](const std::string& name) {
    return is_container_name(name) || names_unlabelled(name);
  });
  if (container == classes.end()) return;
  spdlog::warn(
      "the folder name '{}' in {} is taken for a class; if it is none, see data_loader.class_from, "
      "label_file and ignore",
      *container, source.path);
}

void warn_of_odd_paths(const DataSpec& spec, const Source& source, const LabelledSamples& train) {
  std::vector<std::string_view> first_folders(train.classes.size());
  bool may_merge = spec.table.class_from == ClassFrom::kUnset &&
                   !look_into_archive(train.samples.name(0)) && source.folders.empty() &&
                   !train.samples.rows;
  bool may_leak = true;
  std::string_view previous;
  for (size_t i = 0; i < train.samples.paths.size(); ++i) {
    const std::string_view folder = folder_of(train.samples.paths[i]);
    if (std::exchange(previous, folder) == folder) continue;
    for (const std::string_view name : split(folder_of(folder), '/')) {
      const bool is_named_alike = words_of(name).size() <= 2;
      if (!may_leak || !is_named_alike ||
          split_named_by(name).value_or(Split::kTrain) == Split::kTrain)
        continue;
      may_leak = false;
      spdlog::warn(
          "{} is trained on, though its folder '{}' is named like a split to score; to keep that "
          "out, name the splits in data_loader.train_split, val_split and test_split",
          train.samples.name(static_cast<int64_t>(i)), name);
    }
    if (!may_merge) continue;
    std::string_view& first = first_folders[train.samples.labels[i]];
    if (first.empty()) first = folder;
    if (first == folder) continue;
    may_merge = false;
    spdlog::warn(
        "{} and {} in {} make one class; data_loader.class_from=path keeps them apart, and parent "
        "says that this is meant",
        first, folder, source.path);
  }
}

void warn_of_empty_first_class(const DataSpec& spec, const Source& source,
                               const LabelledSamples& train) {
  if (spec.table.first_label > 0 || std::ranges::min(train.samples.labels) != 1) return;
  spdlog::warn(
      "the labels in {} begin at 1, so the first class, '{}', is empty; if they count from 1, set "
      "data_loader.first_label=1",
      source.path, train.classes[0]);
}

}  // namespace

void warn_of_odd_labels(const DataSpec& spec, const Source& source, const LabelledSamples& train) {
  if (!source.is_table()) {
    warn_of_odd_class_folders(source, train.classes);
    return warn_of_odd_paths(spec, source, train);
  }
  if (spec.table.kind == LabelKind::kClass) warn_of_empty_first_class(spec, source, train);
  if (spec.has_video_lists()) return;
  if (!spec.table.divides_rows()) {
    if (const auto heading =
            heading_of_splits(read_table_text(source.path), source.path, spec.table)) {
      spdlog::warn(
          "all rows of {} are trained on, though its column '{}' gives some to other splits; set "
          "data_loader.split_column to it",
          source.path, *heading);
    }
  }
  if (spec.table.kind == LabelKind::kNumbers) return;
  warn_of_another_task(spec, source, train);
  if (spec.table.kind == LabelKind::kClass) warn_of_missing_values(source, train.classes);
}

void warn_of_exposure(const SampleList& train, const DecodeOptions& options) {
  const Exposure exposure = exposure_of(train, options);
  if (const auto range = exposure.better_range()) {
    spdlog::warn(
        "the images come out nearly blank, as their samples span only about {0} to {1}; set "
        "data_loader.value_range=[{0},{1}]",
        (*range)[0], (*range)[1]);
  }
  if (const auto color = exposure.better_background()) {
    spdlog::warn(
        "the images come out blank, as their shapes are only in their transparency; set "
        "data_loader.background={}",
        (*color)[0]);
  }
}

}  // namespace trainer
