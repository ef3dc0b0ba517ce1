#pragma once

#include <cstdint>

namespace trainer {

/// The forms of label that data can be read in. A task asks for one.
enum class LabelKind : uint8_t { kClass, kTags, kNumbers };

}  // namespace trainer
