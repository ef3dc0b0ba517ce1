#pragma once

#include "dataset/labels.h"
#include "dataset/split/groups.h"

namespace trainer {

/// Links the files of one label whose names or folders show them to be versions of one photo, such
/// as gray/cat/1.jpg, color/cat/1.jpg and color/cat/1_flipped.jpg. Splits number their files alike,
/// so only a name that a tool has marked counts across the `splits` of the samples.
Evidence find_versions(std::span<const std::string> paths, std::span<const uint64_t> labels,
                       std::span<const Split> splits);

}  // namespace trainer
