#pragma once

#include <string>

namespace trainer {

/// The certificates to trust, as PEM, where the environment names none: the system's, among which
/// a company installs its own, and those in the file `bundled`, which come with the program.
std::string trusted_certificates(const std::string& bundled);

}  // namespace trainer
