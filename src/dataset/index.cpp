#include "dataset/index.h"

#include <spdlog/spdlog.h>

#include "core/folders.h"
#include "core/text.h"
#include "dataset/class_map.h"
#include "dataset/class_matching.h"
#include "dataset/exclusion.h"
#include "dataset/label_rows.h"
#include "dataset/names.h"
#include "dataset/sources/archives.h"
#include "dataset/sources/folder_labels.h"
#include "dataset/sources/video_list.h"
#include "dataset/split/copies.h"
#include "dataset/split/splitting.h"
#include "dataset/unused_files.h"
#include "dataset/warnings.h"

namespace trainer {
namespace {

LabelledSamples index_video_list(const DataSpec& spec, const fs::path& file, const fs::path& root,
                                 ClassNames classes) {
  SampleList list = read_video_list(file, root);
  const int first = spec.table.first_label;
  const auto [lowest, highest] = std::ranges::minmax_element(list.labels);
  if (classes.empty()) {
    for (int label = first; label < std::max(*highest + 1, first + spec.listed_classes); ++label)
      classes.push_back(std::to_string(label));
  }
  for (const auto label : {lowest, highest}) {
    if (*label >= first && *label < first + std::ssize(classes)) continue;
    throw InputError(
        "{} gives {} the label {}, but there are {} classes, counted from {} "
        "(data_loader.first_label)",
        file, to_valid_utf8(list.paths[label - list.labels.begin()]), *label, classes.size(),
        first);
  }
  for (int32_t& label : list.labels) label -= first;
  return {std::move(classes), std::move(list)};
}

LabelledSamples index_folder(const DataSpec& spec, const Source& source, ClassNames classes) {
  const TableFormat& format = spec.table;
  const fs::path& root = source.path;
  LeftOut left_out;
  std::vector<std::string> paths;
  if (source.folders.empty()) paths = find_media(root, format.media, format.ignored, left_out);
  for (const std::string& folder : source.folders) {
    for (const std::string& path :
         find_media(root / folder, format.media, format.ignored, left_out))
      paths.push_back(fmt::format("{}/{}", folder, path));
  }
  for (const fs::path& other : source.without) {
    const std::string inner = other.lexically_normal().lexically_relative(root.lexically_normal());
    std::erase_if(
        paths, [&](const std::string& path) { return !inner.empty() && is_within(path, inner); });
  }
  if (const auto archives = find_archives(root);
      !archives.empty() && !spec.is_video() && source.folders.empty()) {
    if (paths.empty()) return index_archives(archives, format, std::move(classes));
    spdlog::warn("{} holds images, so its {} archives are ignored", root, archives.size());
  }
  left_out.log(root);
  if (paths.empty()) {
    const bool images = format.media == Media::kImages;
    throw InputError("{} holds no {}; expected files such as {}", root,
                     images ? "images" : "videos", root / (images ? "cat/1.jpg" : "run/1.mp4"));
  }
  const auto depth = source.folders.empty() ? -1 : std::ranges::count(source.folders[0], '/');
  const auto label_in = format.kind == LabelKind::kNumbers ? number_in_path : class_in;
  return label_by_path(
      {root, std::move(paths), {}}, std::move(classes), [&](std::string_view path) {
        return depth < 0 ? label_in(path, format.class_from)
                         : label_in(without_folder_at(path, depth), format.class_from);
      });
}

LabelledSamples index_as_it_is(const DataSpec& spec, const Source& source,
                               const std::vector<fs::path>& roots, ClassNames classes) {
  const fs::path& path = source.path;
  std::string word = path.filename();
  const bool is_shards = word.ends_with('*') && path != spec.label_file;
  const bool is_archive = path.extension() == ".tar" && is_file(path);
  if (!is_shards && !is_archive && !is_folder(path)) {
    if (spec.has_video_lists()) return index_video_list(spec, path, roots[0], std::move(classes));
    TableFormat format = spec.table;
    format.split = source.rows;
    format.purpose = source.split;
    format.within = source.within;
    return read_table(path, roots, format, std::move(classes));
  }
  if (spec.table.kind == LabelKind::kNumbers) {
    if (is_shards || is_archive || spec.table.class_from == ClassFrom::kUnset) {
      throw NoLabelsError(
          "{} is no table; name one in data_loader.label_file, or set data_loader.class_from if "
          "the numbers are in the names of a folder's files",
          path);
    }
    LabelledSamples data = index_folder(spec, source, {});
    classes_to_numbers(data, classes.empty() ? ClassNames{"value"} : std::move(classes));
    return data;
  }
  if (is_shards) word.pop_back();
  LabelledSamples data =
      is_shards || is_archive
          ? index_archives(is_archive ? std::vector{path} : find_archives(path.parent_path(), word),
                           spec.table, std::move(classes))
          : index_folder(spec, source, std::move(classes));
  if (spec.table.kind == LabelKind::kTags) classes_to_tags(data);
  return data;
}

LabelledSamples index_mapped(const DataSpec& spec, const Source& source,
                             const std::vector<fs::path>& roots, ClassNames classes) {
  if (classes.empty()) classes = mapped_classes(spec);
  if (spec.mapped_only && spec.table.kind == LabelKind::kClass) {
    LabelledSamples data = index_as_it_is(spec, source, roots, {});
    LeftOut left_out;
    keep_classes(data, std::move(classes), /*numbers_may_index=*/source.is_table(), left_out);
    left_out.log(source.path);
    return data;
  }
  try {
    return index_as_it_is(spec, source, roots, std::move(classes));
  } catch (const UnknownClassError& error) {
    if (spec.class_map.empty()) throw;
    throw InputError(
        "{}. Those are the classes of {}; data_loader.mapped_only=true leaves the others out{}",
        error.what(), spec.class_map,
        source.is_table() ? ", and data_loader.first_label=1 counts numbers from 1" : "");
  }
}

LabelledSamples index_from(const DataSpec& spec, const Source& source,
                           const std::vector<fs::path>& roots, ClassNames classes) {
  LabelledSamples data = index_mapped(spec, source, roots, std::move(classes));
  if (!spec.exclude.empty())
    spec.origins.blaming("data_loader.exclude",
                         [&] { Exclusion(spec.exclude, spec.root).apply(data.samples); });
  return data;
}

// Only the training table must have the groups.
DataSpec for_scoring(DataSpec spec, const Source& source) {
  if (spec.table.group_column.empty() || !source.is_table() ||
      table_has_column(source.path, spec.table, spec.table.group_column))
    return spec;
  spec.table.group_column.clear();
  return spec;
}

SampleList take_validation(const DataSpec& spec, SampleList& train) {
  return spec.folds == 0 ? hold_out(train, spec.holdout)
                         : hold_out_fold(train, spec.folds, spec.fold);
}

// Holds out validation samples, keeping duplicates on one side; nothing if none or too many exist.
std::optional<SampleList> take_with_copies_together(const DataSpec& spec, SampleList& train) {
  if (train.paths.size() > kMaxSearchedForCopies) return std::nullopt;
  SampleList grouped = train;
  const int64_t copies = group_duplicates(grouped);
  if (copies == 0) return std::nullopt;
  SampleList held = take_validation(spec, grouped);
  if (held.paths.empty() || grouped.paths.empty()) {
    spdlog::warn("{} of the {} files are copies of others, so some are in both splits", copies,
                 train.paths.size());
    return std::nullopt;
  }
  spdlog::info("{} files are copies of others, and stay on their side of the split", copies);
  if (train.groups.empty()) grouped.groups = held.groups = {};
  train = std::move(grouped);
  return held;
}

SampleList divide(const DataSpec& spec, const Sources& sources, SampleList& train) {
  if (const auto& val = sources.find(Split::kVal))
    spdlog::info("Fold {} of the training split stands in for {}", spec.fold, val->path);
  if (std::optional<SampleList> held = take_with_copies_together(spec, train))
    return std::move(*held);
  SampleList held = take_validation(spec, train);
  const bool has_groups = !spec.table.group_column.empty();
  if (spec.folds == 0 && held.paths.empty())
    spec.origins.refuse("data_loader.holdout", "no class has a second {} to hold out",
                        has_groups ? "group" : "sample");
  if (held.paths.empty() || train.paths.empty())
    spec.origins.refuse("data_loader.folds", "there are fewer than {} {}", spec.folds,
                        has_groups ? "groups" : "samples");
  return held;
}

}  // namespace

ClassNames mapped_classes(const DataSpec& spec) {
  if (spec.class_map.empty()) return {};
  return spec.origins.blaming("data_loader.class_map",
                              [&] { return read_class_map(spec.class_map); });
}

std::vector<std::string> mapped_titles(const DataSpec& spec, const ClassNames& classes) {
  std::vector<std::string> lines = mapped_classes(spec);
  if (lines == classes) return {};
  for (std::string& line : lines) line = std::string(short_name_and_title(line).second);
  return lines;
}

LabelledSamples index_source(const DataSpec& spec, const Source& source, ClassNames classes) {
  return index_from(spec, source, {spec.search_root}, std::move(classes));
}

LabelledSamples index_path(const DataSpec& spec, const fs::path& path, ClassNames classes) {
  if (std::error_code error; !fs::exists(path, error)) throw InputError("there is no {}", path);
  std::vector<fs::path> roots{fs::absolute(path).parent_path()};
  if (!spec.search_root.empty()) roots.push_back(spec.search_root);
  if (spec.has_video_lists() && spec.search_root != spec.root) roots = {spec.search_root};
  return index_from(for_scoring(spec, {path}), {path}, roots, std::move(classes));
}

Splits index_splits(const DataSpec& spec, const Sources& sources, ClassNames classes) {
  const Source& source = sources.require(Split::kTrain);
  Splits splits{index_source(spec, source, std::move(classes)), {}};
  if (!spec.table.group_column.empty() && splits.train.samples.groups.empty())
    spec.origins.refuse("data_loader.group_column", "{} is no table", source.path);
  warn_of_odd_labels(spec, source, splits.train);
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

AllSplits index_all(const DataSpec& spec, const Sources& sources, bool accounts_for_files) {
  AllSplits all{index_splits(spec, sources), std::nullopt};
  const auto& [classes, train] = all.splits.train;
  if (spec.table.kind == LabelKind::kClass && classes.size() < 2) {
    throw InputError(
        "{} has only the class '{}', so there is nothing to tell apart; each class needs a folder "
        "or label of its own, and data_loader.class_from says where in a path the class is",
        sources.require(Split::kTrain).path, classes.at(0));
  }
  const char* media = spec.is_video() ? "videos" : "images";
  spdlog::info("Data: {} training and {} validation {} of {} {} in {}", train.paths.size(),
               all.splits.val.paths.size(), media, classes.size(),
               spec.table.kind == LabelKind::kNumbers ? "targets" : "classes", spec.root);
  all.test = index_final_test(spec, sources, all.splits);
  const bool has_own_test = all.test && sources.find(Split::kTest);
  if (has_own_test)
    spdlog::info("Test split: {} {}, which are never trained on", all.test->paths.size(), media);
  if (accounts_for_files && !spec.exclude.empty())
    Exclusion(spec.exclude, spec.root)
        .warn_of_missing_paths(
            {train.root, all.splits.val.root, all.test ? all.test->root : spec.root});
  if (accounts_for_files)
    log_unused_files(spec, sources,
                     std::array<const SampleList*, 3>{&train, &all.splits.val,
                                                      has_own_test ? &*all.test : nullptr});
  return all;
}

}  // namespace trainer
