#pragma once

#include <cstdint>

namespace trainer {

/// The forms of label that data can be read in. A task asks for one.
enum class LabelKind : uint8_t { kClass, kTags, kNumbers };

/// The name of the task that init chooses for such labels.
constexpr const char* default_task(LabelKind labels) {
  if (labels == LabelKind::kClass) return "classification";
  return labels == LabelKind::kTags ? "multilabel" : "regression";
}

}  // namespace trainer
