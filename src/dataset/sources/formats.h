#pragma once

#include <optional>

#include "dataset/sources/record_table.h"

// A reader for each format of labels. Each gives CSV, and throws InputError. One that returns an
// optional gives nothing for content of another format.

namespace trainer {

/// Row N stands for line or record N. Takes an object for each file, as lines or in a list; pairs
/// of a file and its label; a list of files for each class; COCO; Label Studio; and FiftyOne.
std::string json_as_table(std::string_view text, const fs::path& origin);

std::optional<std::string> label_studio_json_as_table(const Document& tasks,
                                                      const fs::path& origin);
std::optional<std::string> label_studio_csv_as_table(std::string_view text, const fs::path& origin);
std::optional<std::string> fiftyone_as_table(const Document& document, const fs::path& origin);
std::string cvat_as_table(std::string_view text, const fs::path& origin);

/// The first sheet that names images or videos, or all such sheets if they are named as splits.
std::string workbook_as_table(const fs::path& file);

/// Shards of one table. A picture inside gets a path that leads into its file.
std::string parquet_as_table(const std::vector<fs::path>& files);

/// Lines such as "1.jpg 0 1 -1", as CelebA's attributes are. Nothing for one 1 in each line.
std::optional<std::string> flag_list_as_table(std::string_view text);

/// Three columns or more, between spaces.
std::optional<std::string> aligned_columns_as_table(std::string_view text);

}  // namespace trainer
