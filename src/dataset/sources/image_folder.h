#pragma once

#include <optional>

#include "dataset/labels.h"

namespace trainer {

enum class Media : uint8_t { kImages, kVideos };

bool has_extension_of(Media media, std::string_view path);
/// Whether a file or folder of this name is an editor's or an operating system's litter.
bool is_hidden(std::string_view name);
/// The name of the folder that directly holds the file; empty at the top.
std::string class_of(std::string_view path);

/// The files below `folder`, in natural order. Follows links, and passes over hidden files and
/// experiment folders.
std::vector<std::string> find_files(const fs::path& folder, Media media = Media::kImages);

}  // namespace trainer
