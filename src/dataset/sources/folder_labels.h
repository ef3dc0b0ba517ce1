#pragma once

#include "dataset/left_out.h"
#include "dataset/sources/walk.h"
#include "trainer/config/choices.h"

// Samples whose paths name their classes.
namespace trainer {

/// Lists the media files below `folder` in natural order, and counts other files in `left_out`.
std::vector<std::string> find_media(const fs::path& folder, Media media, const Ignored& ignored,
                                    LeftOut& left_out, bool enters_archives = false);

/// Labels each sample by `class_of_path`, which gives "" for no class. Throws InputError.
LabelledSamples label_by_path(SampleList samples, ClassNames classes,
                              const std::function<std::string(std::string_view)>& class_of_path);

}  // namespace trainer
