#pragma once

#include "dataset/detect/tree.h"

// What a download holds that gave no labels or pictures, so that init can say what it saw.

namespace trainer {

struct PassedOver {
  std::string path;
  /// With "it" for the file, so that files of one kind have one reason.
  std::string reason;
  /// Whether the labels are probably in it, so that nothing weaker should be guessed.
  bool suggests_labels = false;
  /// If the table names files that are not there: the cells and folders of its first rows.
  std::vector<std::string> words{};
};

/// The files that are neither pictures nor tables.
std::vector<PassedOver> other_files(const DataTree& tree);

/// A line for each reason, to end a message with.
std::string listed(const std::vector<PassedOver>& files);

/// Throws NoLabelsError if the text is of YOLO's boxes, or has pixels in the place of paths.
void refuse_boxes_and_pixels(std::string_view text, const fs::path& origin);

}  // namespace trainer
