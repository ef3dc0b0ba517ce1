#include "setup/data_index.h"

#include <spdlog/spdlog.h>

#include "data/label_rows.h"
#include "data/splitting.h"
#include "data/table_survey.h"
#include "trainer/core/text.h"
#include "trainer/data/archives.h"
#include "trainer/data/class_map.h"
#include "trainer/data/video_list.h"

namespace trainer {
namespace {

// Videos have plain lists of their own, unless a key asks for more than those have.
bool has_video_lists(const DataSpec& spec) {
  const TableFormat& table = spec.table;
  return spec.is_video() && table.kind == LabelKind::kClass && table.path_column.empty() &&
         table.label_columns.empty() && table.group_column.empty() && table.split_column.empty();
}

LabelledSamples index_video_list(const DataSpec& spec, const fs::path& file, const fs::path& root,
                                 ClassNames classes) {
  SampleList list = read_video_list(file, root);
  const auto highest = std::ranges::max_element(list.labels);
  if (classes.empty()) {
    for (int label = 0; label < std::max(*highest + 1, spec.listed_classes); ++label)
      classes.push_back(std::to_string(label));
  }
  if (*highest >= std::ssize(classes)) {
    throw InputError("{} gives {} the label {}, but there are {} classes, counted from 0", file,
                     to_valid_utf8(list.paths[highest - list.labels.begin()]), *highest,
                     classes.size());
  }
  return {std::move(classes), std::move(list)};
}

LabelledSamples index_folder(const DataSpec& spec, const fs::path& folder, ClassNames classes) {
  std::vector<std::string> paths = find_files(folder, spec.table.media);
  if (const auto archives = find_archives(folder); !archives.empty() && !spec.is_video()) {
    if (paths.empty()) return index_archives(archives, std::move(classes));
    spdlog::warn("{} holds images, so its {} archives are ignored", folder, archives.size());
  }
  return label_by_folder(folder, std::move(paths), std::move(classes), spec.table.media);
}

LabelledSamples index_from(const DataSpec& spec, const Source& source,
                           const std::vector<fs::path>& roots, ClassNames classes) {
  if (classes.empty()) classes = mapped_classes(spec);
  const fs::path& path = source.path;
  std::string word = path.filename();
  const bool is_shards = word.ends_with('*') && path != spec.label_file;
  if (std::error_code absent; !is_shards && !fs::is_directory(path, absent)) {
    if (has_video_lists(spec)) return index_video_list(spec, path, roots[0], std::move(classes));
    TableFormat format = spec.table;
    format.split = source.rows;
    return read_table(path, roots, format, std::move(classes));
  }
  if (spec.table.kind == LabelKind::kNumbers) {
    throw NoLabelsError(
        "{} is no table, and only a table can give numbers; name one in data_loader.label_file",
        path);
  }
  if (is_shards) word.pop_back();
  LabelledSamples data =
      is_shards ? index_archives(find_archives(path.parent_path(), word), std::move(classes))
                : index_folder(spec, path, std::move(classes));
  if (spec.table.kind == LabelKind::kTags) classes_to_tags(data);
  return data;
}

fs::path root_of(const DataSpec& spec) { return spec.is_video() ? spec.video_root : spec.root; }

// Only the training table must have the groups.
DataSpec for_scoring(DataSpec spec, const Source& source) {
  if (spec.table.group_column.empty() || !fs::is_regular_file(source.path) ||
      table_has_column(source.path, spec.table, spec.table.group_column))
    return spec;
  spec.table.group_column.clear();
  return spec;
}

void warn_of_another_task(const DataSpec& spec, const Source& source,
                          const LabelledSamples& train) {
  const bool is_table = fs::is_regular_file(source.path) && !has_video_lists(spec);
  const auto warn = [&](std::string_view look, std::string_view way) {
    spdlog::warn("the labels in {} look like {}, such as '{}'; if they are, set {}", source.path,
                 look, std::ranges::max(train.classes, {}, &std::string::size), way);
  };
  if (!is_table || spec.table.kind == LabelKind::kNumbers) return;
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

void warn_of_shared_groups(const SampleList& train, const SampleList& other, const char* name) {
  const std::vector<std::string> shared = shared_groups(train, other);
  if (shared.empty()) return;
  spdlog::warn(
      "{} groups, such as '{}', are in both the training and the {} split, whose scores "
      "will flatter the model",
      shared.size(), shared[0], name);
}

SampleList divide(const DataSpec& spec, const Sources& sources, SampleList& train) {
  if (spec.folds == 0) {
    SampleList held = hold_out(train, spec.holdout);
    if (held.paths.empty()) {
      spec.origins.refuse("data_loader.holdout", "no class has a second {} to hold out",
                          train.groups.empty() ? "sample" : "group");
    }
    return held;
  }
  if (const auto& val = sources.find(Split::kVal))
    spdlog::info("Fold {} of the training split stands in for {}", spec.fold, val->path);
  SampleList held = hold_out_fold(train, spec.folds, spec.fold);
  if (held.paths.empty() || train.paths.empty()) {
    spec.origins.refuse("data_loader.folds", "there are fewer than {} {}", spec.folds,
                        spec.table.group_column.empty() ? "samples" : "groups");
  }
  return held;
}

}  // namespace

ClassNames mapped_classes(const DataSpec& spec) {
  if (spec.class_map.empty()) return {};
  return spec.origins.blaming("data_loader.class_map",
                              [&] { return read_class_map(spec.class_map); });
}

LabelledSamples index_source(const DataSpec& spec, const Source& source, ClassNames classes) {
  return index_from(spec, source, {root_of(spec)}, std::move(classes));
}

LabelledSamples index_elsewhere(const DataSpec& spec, const fs::path& path, ClassNames classes) {
  if (std::error_code error; !fs::exists(path, error)) throw InputError("there is no {}", path);
  std::vector<fs::path> roots{fs::absolute(path).parent_path()};
  if (!root_of(spec).empty()) roots.push_back(root_of(spec));
  if (has_video_lists(spec) && spec.video_root != spec.root) roots = {spec.video_root};
  return index_from(for_scoring(spec, {path}), {path}, roots, std::move(classes));
}

Splits index_splits(const DataSpec& spec, const Sources& sources, ClassNames classes) {
  const Source& source = sources.require(Split::kTrain);
  Splits splits{index_source(spec, source, std::move(classes)), {}};
  if (!spec.table.group_column.empty() && splits.train.samples.groups.empty())
    spec.origins.refuse("data_loader.group_column", "{} is no table", source.path);
  warn_of_another_task(spec, source, splits.train);
  if (sources.divides_training()) {
    splits.val = divide(spec, sources, splits.train.samples);
    return splits;
  }
  if (spec.holdout > 0) {
    spdlog::warn("{} has no effect, as there is {}", spec.origins.locate("data_loader.holdout"),
                 sources.require(Split::kVal).path);
  }
  splits.val = index_split(spec, sources, Split::kVal, splits.train.classes).samples;
  warn_of_shared_groups(splits.train.samples, splits.val, "validation");
  return splits;
}

LabelledSamples index_split(const DataSpec& spec, const Sources& sources, Split split,
                            ClassNames classes) {
  if (split == Split::kTest || !sources.divides_training()) {
    const Source& source = sources.require(split);
    return index_source(for_scoring(spec, source), source, std::move(classes));
  }
  Splits splits = index_splits(spec, sources, std::move(classes));
  if (split == Split::kVal) splits.train.samples = std::move(splits.val);
  return std::move(splits.train);
}

std::optional<SampleList> index_final_test(const DataSpec& spec, const Sources& sources,
                                           const Splits& splits) {
  if (!spec.final_test) return std::nullopt;
  const bool was_named = spec.named[static_cast<size_t>(Split::kTest)];
  if (was_named || sources.find(Split::kTest)) {
    const fs::path& path = sources.require(Split::kTest).path;
    try {
      SampleList test = index_split(spec, sources, Split::kTest, splits.train.classes).samples;
      warn_of_shared_groups(splits.train.samples, test, "test");
      return test;
    } catch (const NoLabelsError& error) {
      spdlog::info("The test split {} has no labels, and is left alone: {}", path, error.what());
    } catch (const InputError& error) {
      if (was_named || spec.is_video()) throw;
      spdlog::warn("the test split {} will not be scored: {}", path, error.what());
    }
  }
  // A video's test has more views than its validation, and so is worth having on that split.
  return spec.is_video() ? std::optional(splits.val) : std::nullopt;
}

}  // namespace trainer
