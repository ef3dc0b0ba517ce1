#pragma once

#include "dataset/split/locations.h"
#include "dataset/split/record.h"

// Lists the files and labels of the splits. All of these functions throw InputError.
namespace trainer {

/// Reads the classes of data_loader.class_map; empty if that is unset.
ClassNames mapped_classes(const DataSpec& spec);

/// The titles that follow the short names in the class map; empty if `classes` are its whole lines.
std::vector<std::string> mapped_titles(const DataSpec& spec, const ClassNames& classes);

/// The classes are `classes` if given, else those of the class map, else the samples' own.
LabelledSamples index_source(const DataSpec& spec, const Source& source, ClassNames classes = {});

/// Indexes a folder or table outside the splits. A table's paths may be relative to its folder.
LabelledSamples index_path(const DataSpec& spec, const fs::path& path, ClassNames classes);

/// Lists the samples of one split. A holdout that the `record` has is taken from there, with the
/// samples' groups; any other is made as choose_plainly() does.
LabelledSamples index_split(const DataSpec& spec, const Sources& sources, Split split,
                            ClassNames classes = {}, const std::optional<SplitRecord>& record = {});

/// Lists every split that the user gave. An unusable image test split is skipped unless the config
/// names it. `accounts_for_files` walks again to log the files that are not used.
Splits index_all(const DataSpec& spec, const Sources& sources, bool accounts_for_files);

/// Logs the splits' sizes, and how many of the scored samples have a relative in training.
void log_sizes(const DataSpec& spec, const Splits& splits);

}  // namespace trainer
