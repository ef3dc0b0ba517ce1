#pragma once

#include <exception>
#include <string>

namespace trainer {

/// What to tell the user about any exception: its cause and, where there is one, the way out.
std::string explain_failure(const std::exception& error);

}  // namespace trainer
