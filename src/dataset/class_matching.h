#pragma once

#include "core/error.h"
#include "dataset/labels.h"
#include "dataset/left_out.h"

// Matches the labels in the data to a given list of classes.
namespace trainer {

class UnknownClassError : public InputError {
 public:
  using InputError::InputError;
};

/// Splits "n02 sea otter" into "n02" and "sea otter". Both are empty for a single word.
std::pair<std::string_view, std::string_view> short_name_and_title(std::string_view name);

/// Cuts the titles off `classes`, if it is their short names that the data uses.
void take_short_names(const ClassNames& names, ClassNames& classes);

/// Each name's class, or -1. Where every class is a short name and a title, the data may use
/// either. With `numbers_may_index`, a number that is no name is an index.
std::vector<int32_t> match_classes(const ClassNames& names, const ClassNames& classes,
                                   bool numbers_may_index);

/// Gives `data` these classes, and leaves out the samples of its others.
void keep_classes(LabelledSamples& data, ClassNames classes, bool numbers_may_index,
                  LeftOut& left_out);

}  // namespace trainer
