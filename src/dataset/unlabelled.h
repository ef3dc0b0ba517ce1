#pragma once

#include "dataset/label_rows.h"
#include "dataset/split/groups.h"

// Pictures that only a teacher labels.
namespace trainer {

/// The pictures in a folder, by their full paths. Throws InputError if there are none.
SampleList list_unlabelled(const fs::path& folder);

/// The lists' files in one, by their full paths and without labels.
SampleList all_files_of(std::initializer_list<const SampleList*> lists);

/// `all` has `training` samples, then `scored` ones, and then the unlabelled. Returns which of the
/// last may be learned from: those that are no copy of another, and no relative of a scored one.
std::vector<bool> usable_unlabelled(const SampleList& all, size_t training, size_t scored,
                                    std::vector<Evidence> look_alikes);

/// Adds files to a list, each in a group of its own. `labels` has each one's class, or else its row
/// of numbers, or of tags as 0 and 1.
void append_samples(SampleList& samples, const std::vector<std::string>& files,
                    std::span<const double> labels);

}  // namespace trainer
