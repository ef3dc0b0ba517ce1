#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trainer/data/sample_list.h"

namespace trainer {

enum class Split : uint8_t { kTrain, kVal, kTest };
enum class Media : uint8_t { kImages, kVideos };

/// `data_path`/train or test, or the first of val, valid and validation that exists. For videos,
/// a list of that name with .csv comes before the folder.
std::optional<fs::path> find_split(const fs::path& data_path, Split split,
                                   Media media = Media::kImages);

/// The files below `folder`, in natural order, following links and ignoring hidden files.
std::vector<std::string> find_files(const fs::path& folder, Media media = Media::kImages);

/// The names of the folders that directly hold the images, in natural order.
ClassNames classes_of(const std::vector<std::string>& paths);

/// Labels each image by the folder that it is in. Throws InputError if there is no image, or one
/// outside the known classes.
SampleList label_by_folder(const fs::path& folder, std::vector<std::string> paths,
                           const ClassNames& classes, Media media = Media::kImages);

/// Reads one class name per line.
ClassNames read_class_map(const fs::path& file);

}  // namespace trainer
