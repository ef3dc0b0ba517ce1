#pragma once

#include "data/left_out.h"
#include "data/walk.h"
#include "trainer/config/choices.h"

// Samples whose paths name their classes. image_folder.h has the plainest forms of these.
namespace trainer {

/// The files below `folder`, in natural order.
std::vector<std::string> find_media(const fs::path& folder, Media media, const Ignored& ignored,
                                    LeftOut& left_out);

/// `class_of_path` gives "" for a path without a class. Throws InputError.
LabelledSamples label_by_path(SampleList samples, ClassNames classes,
                              const std::function<std::string(std::string_view)>& class_of_path);

}  // namespace trainer
