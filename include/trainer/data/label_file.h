#pragma once

#include "trainer/data/labels.h"

namespace trainer {

/// A table of image paths and labels, as docs/data.md describes it. The classes are as
/// LabelNumbers::settle() says. `origin` is for messages. Throws InputError.
LabelledSamples parse_label_file(std::string_view bytes, const fs::path& origin,
                                 ClassNames classes = {});

/// The same from a file. Finds where below `root` the paths start, and any extension that they
/// lack.
LabelledSamples read_label_file(const fs::path& file, const fs::path& root,
                                ClassNames classes = {});

/// Whether this is a usual name for a column of labels.
bool is_label_heading(std::string_view cell);

}  // namespace trainer
