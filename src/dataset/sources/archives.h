#pragma once

#include "dataset/sources/label_table.h"

namespace trainer {

/// The tar files directly in `folder`, or else the zip files, in natural order. With a `word`, only
/// those that have it in their name, as "train" is in imagenet-train-0007.tar.
std::vector<fs::path> find_archives(const fs::path& folder, std::string_view word = {});

/// Whether the archive's first samples have files with their labels. Throws InputError.
bool is_webdataset(const fs::path& file, const TableFormat& format);

/// The images in tar or zip files, which are then read in place. An image's label is the
/// content of the .cls file of its name or the label in its .json file, as in WebDataset; else its
/// folder; else the archive's name. The format's label_columns may name another field of the JSON.
/// The classes are as LabelEncoder::assign_classes() says. Throws InputError.
LabelledSamples index_archives(const std::vector<fs::path>& archives, const TableFormat& format,
                               ClassNames classes);

}  // namespace trainer
