#pragma once

#include "trainer/data/labels.h"

namespace trainer {

/// The tar files directly in `folder`, in natural order. With a `word`, only those that have it in
/// their name, as "train" is in imagenet-train-0007.tar.
std::vector<fs::path> find_archives(const fs::path& folder, std::string_view word = {});

/// The images in uncompressed tar files, which are then read in place. An image's label is the
/// content of the .cls file of its name or the label in its .json file, as in WebDataset; else its
/// folder; else the archive's name. The classes are as LabelNumbers::settle() says. Throws
/// InputError.
LabelledSamples index_archives(std::vector<fs::path> archives, ClassNames classes = {});

}  // namespace trainer
