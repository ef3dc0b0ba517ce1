#pragma once

#include "trainer/media/image.h"
#include "trainer/report/findings.h"

namespace trainer {

/// The first findings of each kind, with thumbnails. `picture` gets a file's index, and may throw
/// InputError.
void write_findings_page(const fs::path& file, const DeepFindings& findings,
                         const std::function<Image(int64_t)>& picture);

}  // namespace trainer
