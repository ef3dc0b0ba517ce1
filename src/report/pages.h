#pragma once

#include <functional>

#include "core/files.h"
#include "core/json.h"
#include "trainer/media/image.h"

// What the HTML pages share.
namespace trainer {

/// A small JPEG in base64; empty if `picture` throws InputError, as when the file has just gone.
std::string thumbnail(const std::function<Image(int64_t)>& picture, int64_t index);

/// Writes a page on which the script of this resource draws `data`.
void write_page(const fs::path& file, const char* script, const Json& data);

}  // namespace trainer
