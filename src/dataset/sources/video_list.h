#pragma once

#include <string_view>

#include "dataset/sources/image_folder.h"

namespace trainer {

/// Reads lines of `path label`, or `folder frame_count label`, separated by spaces, commas,
/// semicolons or tabs. Paths may hold separators and be quoted, and a first line of column names is
/// skipped. `origin` is for messages. Throws InputError.
SampleList parse_video_list(std::string_view text, const fs::path& origin);

/// Reads a list file, with paths below `root`. Refuses a list whose first files are all missing.
SampleList read_video_list(const fs::path& file, const fs::path& root);

}  // namespace trainer
