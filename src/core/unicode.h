#pragma once

#include <string>
#include <string_view>

namespace trainer {

/// UTF-8 text with its accents joined to their letters: Unicode's NFC.
std::string compose_text(std::string_view text);

/// The same for texts that differ only in case, width or composition: Unicode's NFKC_Casefold.
std::string fold_text(std::string_view text);

}  // namespace trainer
