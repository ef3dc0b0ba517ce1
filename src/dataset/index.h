#pragma once

#include "dataset/split/locations.h"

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

Splits index_splits(const DataSpec& spec, const Sources& sources, ClassNames classes = {});

LabelledSamples index_split(const DataSpec& spec, const Sources& sources, Split split,
                            ClassNames classes = {});

/// Indexes the samples that a run scores at its end, if any. An unusable image test split is
/// skipped unless the config names it.
std::optional<SampleList> index_final_test(const DataSpec& spec, const Sources& sources,
                                           const Splits& splits);

struct AllSplits {
  Splits splits;
  std::optional<SampleList> test;
};

/// Indexes every split and logs the sizes. `accounts_for_files` walks again to log unused files.
AllSplits index_all(const DataSpec& spec, const Sources& sources, bool accounts_for_files);

}  // namespace trainer
