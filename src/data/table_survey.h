#pragma once

#include "data/label_table.h"

// What a table's labels look like. Only init acts on that; training merely warns.
namespace trainer {

/// The separator of the tags that these distinct cells seem to hold.
std::optional<std::string> tag_separator(const std::vector<std::string>& cells);

/// Whether these distinct cells, which `samples` samples have, seem to be measurements.
bool look_measured(const std::vector<std::string>& cells, int64_t samples);

/// Whether one of the first files is listed again with another label, as in a row for each tag.
bool repeats_paths(const SampleList& samples);

struct TableReading {
  TableFormat format;
  /// What was noticed, for people. Empty for a plain table of classes.
  std::string reason;
};

/// The likeliest way to read a table. Throws InputError.
TableReading survey_table(std::string_view text, const fs::path& origin, Media media);

}  // namespace trainer
