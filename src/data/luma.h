#pragma once

#include <array>

namespace trainer {

/// The shares of red, green and blue in the input of a model with one channel.
inline constexpr std::array kLuma{0.299F, 0.587F, 0.114F};

}  // namespace trainer
