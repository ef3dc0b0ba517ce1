#pragma once

#include "setup/data_sources.h"

// From where the splits are to their files and labels. All of these throw InputError.
namespace trainer {

/// Those of the class map; none if there is none.
ClassNames mapped_classes(const DataSpec& spec);

/// What the class map says after these short names; nothing if they are its whole lines.
std::vector<std::string> mapped_titles(const DataSpec& spec, const ClassNames& classes);

/// The classes are `classes` if given, else those of the class map, else the samples' own.
LabelledSamples index_source(const DataSpec& spec, const Source& source, ClassNames classes = {});

/// Any folder or table, whose paths may start beside it.
LabelledSamples index_elsewhere(const DataSpec& spec, const fs::path& path, ClassNames classes);

Splits index_splits(const DataSpec& spec, const Sources& sources, ClassNames classes = {});

/// One split alone.
LabelledSamples index_split(const DataSpec& spec, const Sources& sources, Split split,
                            ClassNames classes = {});

/// What a run ends by scoring, if anything. Images that merely have the usual name never keep a
/// run from starting.
std::optional<SampleList> index_final_test(const DataSpec& spec, const Sources& sources,
                                           const Splits& splits);

struct AllSplits {
  Splits splits;
  std::optional<SampleList> test;
};

/// All that a run needs, with the sizes logged. Accounting for the other files takes another walk.
AllSplits index_all(const DataSpec& spec, const Sources& sources, bool accounts_for_files);

}  // namespace trainer
