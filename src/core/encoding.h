#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace trainer {

/// A text file as UTF-8 without a byte order mark, and with lines that end in \n. Also takes UTF-16
/// and, with a warning, Windows-1252. Throws an InputError that blames `origin` for anything else.
std::string decode_text(std::string_view bytes, const std::filesystem::path& origin);

/// UTF-8 text with its accents joined to their letters: Unicode's NFC.
std::string compose_text(std::string_view text);

/// Folds case, width and composition, for comparing texts: Unicode's NFKC_Casefold.
std::string fold_text(std::string_view text);

}  // namespace trainer
