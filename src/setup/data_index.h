#pragma once

#include "setup/data_sources.h"

// From where the splits are to their files and labels. All of these throw InputError.
namespace trainer {

/// Those of the class map; none if there is none.
ClassNames mapped_classes(const DataSpec& spec);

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

}  // namespace trainer
