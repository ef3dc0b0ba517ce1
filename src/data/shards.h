#pragma once

#include "data/label_table.h"

namespace trainer {

/// index_archives(), as the format's ignored names, class_from and label_columns say. The last
/// names the field of a sample's JSON.
LabelledSamples index_shards(std::vector<fs::path> archives, const TableFormat& format,
                             ClassNames classes);

}  // namespace trainer
