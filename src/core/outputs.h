#pragma once

#include <span>

#include "core/files.h"

// trainer replaces only files that it wrote, and never one that it is reading.
namespace trainer {

/// Whether `file` is absent, empty, or begins as trainer's own files of this `kind` do. A kind is
/// the usual name of such a file, such as "predictions.csv".
bool is_own_output(const fs::path& file, std::string_view kind);

/// Where the result of this `name` is written and read in a folder. If an input or a
/// file of the user's has that name, "trainer-" comes before it.
fs::path result_file(const fs::path& folder, const std::string& name,
                     std::span<const fs::path> inputs = {}, std::string_view kind = {});

/// For a file that the user names. Throws InputError if writing it would replace an input, or a
/// file that trainer did not write.
void require_replaceable(const fs::path& file, std::string_view kind,
                         std::span<const fs::path> inputs = {});

}  // namespace trainer
