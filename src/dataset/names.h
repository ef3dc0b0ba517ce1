#pragma once

#include <optional>

#include "dataset/labels.h"
#include "trainer/config/choices.h"

// What the name of a file, a folder or a column says.
namespace trainer {

/// Splits a name into lower-case words: "segTrain_2.csv" gives seg, train and csv.
std::vector<std::string> words_of(std::string_view name);
bool has_word(std::string_view name, std::initializer_list<std::string_view> words);

/// The split in "Training", "seg_test" or "val2017". None for "train_test_split".
std::optional<Split> split_named_by(std::string_view name);
/// The split that a name consists of, with no other word.
std::optional<Split> split_called(std::string_view name);
/// The split that the file's name speaks of, or else the nearest of its folders.
std::optional<Split> split_in_path(std::string_view path);

/// Whether such a folder merely holds files, as "images", "part_2" and "patient007" do.
bool is_container_name(std::string_view name);
/// Whether such a folder holds pictures that have no label yet, as "no_label" and "unsorted" do.
bool names_unlabelled(std::string_view name);

/// The word in `name` that suggests segmentation masks, if any.
std::optional<std::string> mask_word_in(std::string_view name);

/// The class in a path that starts at its split's folder. Empty if it has none.
std::string class_in(std::string_view path, ClassFrom from);
/// The regression target in a path that starts at its split's folder; in a file name, the first.
std::string number_in_path(std::string_view path, ClassFrom from);

}  // namespace trainer
