#pragma once

#include <optional>

#include "dataset/labels.h"

namespace trainer {

struct Ignored;

enum class Media : uint8_t { kImages, kVideos };

bool has_extension_of(Media media, std::string_view path);
/// Whether it has the extension of an image or a video.
bool names_media(std::string_view path);
/// The name of the folder that directly holds the file; empty at the top.
std::string class_of(std::string_view path);

/// The files below `folder`, in natural order. Follows links, and passes over hidden files and
/// experiment folders.
std::vector<std::string> find_files(const fs::path& folder, Media media = Media::kImages);
std::vector<std::string> find_files(const fs::path& folder, Media media, const Ignored& ignored);

}  // namespace trainer
