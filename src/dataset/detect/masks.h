#pragma once

#include "dataset/detect/tree.h"

namespace trainer {

/// Takes segmentation masks out of the tree, and returns the patterns that name them. Masks have
/// a few flat colours where the other files are photos, and either a name that says so or the name
/// of a photo.
std::vector<std::string> take_masks(DataTree& tree);

}  // namespace trainer
