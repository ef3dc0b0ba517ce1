#pragma once

#include <functional>

#include "trainer/core/files.h"
#include "trainer/core/json.h"
#include "trainer/media/image.h"

// What the HTML pages share.
namespace trainer {

/// A small JPEG in base64; empty if `picture` throws InputError, as when the file has just gone.
std::string thumbnail(const std::function<Image(int64_t)>& picture, int64_t index);

/// Writes the page of this resource, with `data` in its place.
void write_page(const fs::path& file, const char* resource, const Json& data);

}  // namespace trainer
