#include "dataset/index.h"

#include <spdlog/spdlog.h>

#include "core/archives/archive.h"
#include "core/folders.h"
#include "core/log.h"
#include "core/table.h"
#include "core/text.h"
#include "dataset/class_map.h"
#include "dataset/class_matching.h"
#include "dataset/corrections.h"
#include "dataset/exclusion.h"
#include "dataset/label_rows.h"
#include "dataset/names.h"
#include "dataset/sources/archives.h"
#include "dataset/sources/folder_labels.h"
#include "dataset/sources/video_list.h"
#include "dataset/split/copies.h"
#include "dataset/split/division.h"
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

// Tar files are shards unless a split lies inside them. Zip files are folders unless they have
// WebDataset's labels.
bool are_shards(const std::vector<fs::path>& archives, const Source& source,
                const TableFormat& format) {
  const auto is_packed = [](const fs::path& other) { return look_into_archive(other).has_value(); };
  return !archives.empty() && source.folders.empty() &&
         std::ranges::none_of(source.without, is_packed) &&
         (extension_of(archives[0].native()) != ".zip" || is_webdataset(archives[0], format));
}

std::vector<std::string> list_source(const Source& source, const TableFormat& format,
                                     LeftOut& left_out, bool enters_archives) {
  const fs::path& root = source.path;
  const auto list = [&](const fs::path& folder) {
    return find_media(folder, format.media, format.ignored, left_out, enters_archives);
  };
  std::vector<std::string> paths;
  if (source.folders.empty()) paths = list(root);
  for (const std::string& folder : source.folders) {
    for (const std::string& path : list(root / folder))
      paths.push_back(fmt::format("{}/{}", folder, path));
  }
  for (const fs::path& other : source.without) {
    const std::string inner = other.lexically_normal().lexically_relative(root.lexically_normal());
    std::erase_if(
        paths, [&](const std::string& path) { return !inner.empty() && is_within(path, inner); });
  }
  return paths;
}

LabelledSamples index_folder(const DataSpec& spec, const Source& source, ClassNames classes) {
  const TableFormat& format = spec.table;
  const fs::path& root = source.path;
  if (spec.is_video() && look_into_archive(root / ""))
    throw InputError("videos cannot be read inside an archive; unpack {}", root);
  LeftOut left_out;
  std::vector<std::string> paths = list_source(source, format, left_out, /*enters_archives=*/false);
  if (const auto archives = find_archives(root); paths.empty() && !spec.is_video()) {
    if (are_shards(archives, source, format))
      return index_archives(archives, format, std::move(classes));
    paths = list_source(source, format, left_out = {}, /*enters_archives=*/true);
  } else if (!archives.empty() && !spec.is_video() && source.folders.empty()) {
    spdlog::warn("{} holds images, so the {} beside them {} ignored", root,
                 counted(std::ssize(archives), "archive"), archives.size() == 1 ? "is" : "are");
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
  const bool is_archive =
      is_archive_name(word) && is_file(path) && are_shards({path}, source, spec.table);
  if (!is_shards && !holds_files(path)) {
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

// Only the training table must have the groups.
DataSpec for_scoring(DataSpec spec, const Source& source) {
  if (spec.table.group_column.empty() || !source.is_table() ||
      table_has_column(source.path, spec.table, spec.table.group_column))
    return spec;
  spec.table.group_column.clear();
  return spec;
}

// A corrected file that is in no split joins the training samples.
void correct(const DataSpec& spec, const Source& source, bool may_add_classes,
             LabelledSamples& data) {
  Corrections corrections(spec.corrections, spec.root, may_add_classes);
  corrections.apply(data);
  if (source.split != Split::kTrain || !corrections.has_other_files()) return;
  const Sources sources(spec);
  for (const Split split : {Split::kVal, Split::kTest}) {
    const std::optional<Source>& other = sources.find(split);
    const QuietLog quiet;
    try {
      if (other)
        corrections.pass_over(
            index_mapped(for_scoring(spec, *other), *other, {spec.search_root}, data.classes)
                .samples);
    } catch (const InputError&) {
      continue;  // its files are never scored, and its own listing says why
    }
  }
  corrections.add_other_files(data);
}

LabelledSamples index_from(const DataSpec& spec, const Source& source,
                           const std::vector<fs::path>& roots, ClassNames classes) {
  const bool may_add_classes = classes.empty() && spec.class_map.empty();
  LabelledSamples data = index_mapped(spec, source, roots, std::move(classes));
  if (!spec.corrections.empty())
    spec.origins.blaming("data_loader.corrections",
                         [&] { correct(spec, source, may_add_classes, data); });
  if (!spec.exclude.empty())
    spec.origins.blaming("data_loader.exclude",
                         [&] { Exclusion(spec.exclude, spec.root).apply(data.samples); });
  return data;
}

// A title in a plain list of names cannot be told from a class, but it leaves the last name unused.
void refuse_possible_title(const DataSpec& spec, const Source& source,
                           const LabelledSamples& train) {
  if (spec.class_map.empty() || spec.table.kind == LabelKind::kNumbers || spec.mapped_only) return;
  const std::vector<int64_t> sizes = class_sizes(train.samples, train.classes.size());
  if (sizes.size() < 3 || std::ranges::find(sizes, 0) + 1 != sizes.end() ||
      has_indices(spec.class_map))
    return;
  DataSpec unmapped = spec;
  unmapped.class_map.clear();
  unmapped.corrections.clear();
  const QuietLog quiet;
  const ClassNames labels = index_source(unmapped, source).classes;
  if (!whole_number(labels[0]) || whole_number(train.classes[0])) return;
  spec.origins.refuse(
      "data_loader.class_map",
      "{} has {} lines, but the labels are {} numbers. If the first line, '{}', is a title, put # "
      "before it. If the last class has no samples, write each name with its index",
      spec.class_map, sizes.size(), sizes.size() - 1, train.classes[0]);
}

// The samples that a run scores at its end, if any.
std::optional<SampleList> index_test(const DataSpec& spec, const Sources& sources,
                                     const ClassNames& classes) {
  const bool was_named = spec.named[static_cast<size_t>(Split::kTest)];
  if (!spec.final_test || (!was_named && !sources.find(Split::kTest))) return std::nullopt;
  const fs::path& path = sources.require(Split::kTest).path;
  try {
    return index_split(spec, sources, Split::kTest, classes).samples;
  } catch (const NoLabelsError& error) {
    spdlog::info("The test split {} has no labels, and is left alone: {}", path, error.what());
  } catch (const InputError& error) {
    if (was_named || spec.is_video()) throw;
    spdlog::warn("the test split {} will not be scored: {}", path, error.what());
  }
  return std::nullopt;
}

// Gives the samples their recorded groups. Of a list that was `divided`, it keeps those that went
// to `split`. Returns false, and changes nothing, if the record is of other data.
bool follow_record(const SplitRecord& record, const DataSpec& spec, Split split, bool divided,
                   SampleList& samples) {
  SplitRecord candidates;
  const auto trained = record.training_groups();
  for (const SplitRecord::Row& row : record.rows) {
    if (divided ? row.split != Split::kTest : row.split == split) candidates.rows.push_back(row);
  }
  const auto rows = candidates.find(
      rows_of(samples, split, spec.root, record.rows.size() <= kMaxSearchedForCopies));
  const auto is_here = [&](const SplitRecord::Row* row) {
    return row != nullptr && row->split == split;
  };
  if (std::ranges::none_of(rows, is_here)) return false;
  if (samples.groups.empty()) samples.groups = samples.paths;
  std::vector<bool> others;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] != nullptr && !rows[i]->group.empty()) samples.groups[i] = rows[i]->group;
    samples.leaked.push_back(
        split != Split::kTrain && rows[i] != nullptr && trained.contains(rows[i]->group) ? 1 : 0);
    others.push_back(divided && !is_here(rows[i]));
  }
  if (const auto unknown = std::ranges::count(rows, nullptr); divided && unknown > 0)
    spdlog::info("Left out: {} that the run's split.csv does not list", counted(unknown, "file"));
  take_samples(samples, others);
  return true;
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
  if (!holds_files(path) && files_of_table(path).empty()) throw InputError("there is no {}", path);
  std::vector<fs::path> roots{fs::absolute(path).parent_path()};
  if (!spec.search_root.empty()) roots.push_back(spec.search_root);
  if (spec.has_video_lists() && spec.search_root != spec.root) roots = {spec.search_root};
  return index_from(for_scoring(spec, {path}), {path}, roots, std::move(classes));
}

LabelledSamples index_split(const DataSpec& spec, const Sources& sources, Split split,
                            ClassNames classes, const std::optional<SplitRecord>& record) {
  const bool was_divided = split != Split::kTest && record &&
                           record->made_by != SplitRecord::kGiven && sources.find(Split::kTrain);
  const bool divides = split != Split::kTest && sources.divides_training();
  const Source& source = sources.require(was_divided || divides ? Split::kTrain : split);
  LabelledSamples data =
      index_source(was_divided || divides ? spec : for_scoring(spec, source), source, classes);
  if (record && (was_divided || !divides) &&
      follow_record(*record, spec, split, was_divided, data.samples))
    return data;
  if (!divides) return was_divided ? index_split(spec, sources, split, std::move(classes)) : data;
  SampleList held = take_samples(data.samples, choose_plainly(spec, data.samples));
  if (split == Split::kVal) data.samples = std::move(held);
  return data;
}

Splits index_all(const DataSpec& spec, const Sources& sources, bool accounts_for_files) {
  const Source& source = sources.require(Split::kTrain);
  LabelledSamples train = index_source(spec, source);
  if (!spec.table.group_column.empty() && train.samples.groups.empty())
    spec.origins.refuse("data_loader.group_column", "{} is no table", source.path);
  refuse_possible_title(spec, source, train);
  warn_of_odd_labels(spec, source, train);
  Splits splits{std::move(train.classes), std::move(train.samples)};
  const std::optional<Source>& val = sources.find(Split::kVal);
  if (!sources.divides_training()) {
    if (spec.holdout > 0 && val)
      spdlog::warn("{} has no effect, as there is {}", spec.origins.locate("data_loader.holdout"),
                   val->path);
    splits.val = index_split(spec, sources, Split::kVal, splits.classes).samples;
  } else if (val) {
    spdlog::info("Fold {} of the training split stands in for {}", spec.fold, val->path);
  }
  if (spec.table.kind == LabelKind::kClass && splits.classes.size() < 2) {
    throw InputError(
        "{} has only the class '{}', so there is nothing to tell apart; each class needs a folder "
        "or label of its own, and data_loader.class_from says where in a path the class is",
        source.path, splits.classes.at(0));
  }
  splits.test = index_test(spec, sources, splits.classes);
  if (!accounts_for_files) return splits;
  const SampleList& held = splits.val.paths.empty() ? splits.train : splits.val;
  if (!spec.exclude.empty()) {
    Exclusion(spec.exclude, spec.root)
        .warn_of_missing_paths(
            {splits.train.root, held.root, splits.test ? splits.test->root : spec.root});
  }
  log_unused_files(spec, sources,
                   std::array<const SampleList*, 3>{&splits.train, &held,
                                                    splits.test ? &*splits.test : nullptr});
  return splits;
}

void log_sizes(const DataSpec& spec, const Splits& splits) {
  const char* media = spec.is_video() ? "videos" : "images";
  spdlog::info("Data: {} training and {} validation {} of {} {} in {}", splits.train.paths.size(),
               splits.val.paths.size(), media, splits.classes.size(),
               spec.table.kind == LabelKind::kNumbers ? "targets" : "classes", spec.root);
  if (splits.test)
    spdlog::info("Test split: {} {}, which are never trained on", splits.test->paths.size(), media);
  const std::vector<int32_t> groups = group_numbers(splits.train);
  if (!groups.empty() && std::ranges::max(groups) + 1 < std::ssize(groups))
    spdlog::info("The training {} make {} groups of relatives", media,
                 std::ranges::max(groups) + 1);
  const auto log_leaks = [&](const SampleList& list, const char* split) {
    const auto count = std::ranges::count(list.leaked, 1);
    if (count == std::ssize(list.paths)) {
      spdlog::warn("all {} {} have relatives in training, so their scores will flatter the model",
                   split, media);
    } else if (count > 0) {
      spdlog::info(
          "{} of the {} {}, such as {}, have relatives in training, and do not count for the "
          "scores",
          count, split, media, list.name(std::ranges::find(list.leaked, 1) - list.leaked.begin()));
    }
  };
  log_leaks(splits.val, "validation");
  if (splits.test) log_leaks(*splits.test, "test");
}

}  // namespace trainer
