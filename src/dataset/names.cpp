#include "dataset/names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "core/archives/archive.h"
#include "core/text.h"
#include "dataset/sources/walk.h"

namespace trainer {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNameSeparators = "._- ()";

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

std::optional<Split> split_of_word(std::string_view word) {
  for (const std::string_view ending : {"set", "list", "data", "images", "imgs"}) {
    if (word.ends_with(ending)) word.remove_suffix(ending.size());
  }
  if (is_among(word, {"train", "training", "trainval", "trn"})) return Split::kTrain;
  if (is_among(word, {"val", "valid", "validation", "validate", "dev", "eval", "evaluation"}))
    return Split::kVal;
  if (is_among(word, {"test", "testing", "tst", "holdout", "heldout"})) return Split::kTest;
  return std::nullopt;
}

std::string_view without_archive_extension(std::string_view name) {
  return name.substr(0, name.size() - (is_archive_name(name) ? 4 : 0));
}

// An archive is a folder, named as it would be once unpacked.
std::string as_unpacked(std::string_view folders) {
  std::vector<std::string_view> names = split(folders, '/');
  std::ranges::transform(names, names.begin(), without_archive_extension);
  return fmt::to_string(fmt::join(names, "/"));
}

// What cameras and scripts put before a running number.
bool is_counter(std::string_view piece) {
  return is_among(to_lower(piece.substr(0, piece.find_last_not_of(kDigits) + 1)),
                  {"", "img", "image", "im", "pic", "picture", "photo", "dsc", "dscn", "dscf",
                   "pxl", "frame", "file", "sample", "vid", "video", "clip"});
}

bool has_digit(std::string_view text) {
  return text.find_first_of(kDigits) != std::string_view::npos;
}

// True for "terrier12"; false for "img12", "train12" and the id "a12f".
bool is_word_with_number(std::string_view piece) {
  const size_t letters = piece.find_last_not_of(kDigits) + 1;
  return letters > 2 && letters == piece.find_first_of(kDigits) && !is_counter(piece) &&
         !split_named_by(piece);
}

// The words before the running number or, if the name starts with that, after it.
std::string class_in_name(std::string_view stem) {
  std::vector<std::string_view> pieces;
  for (size_t at = 0; (at = stem.find_first_not_of(kNameSeparators, at)) != std::string_view::npos;)
    at += pieces.emplace_back(stem.substr(at, stem.find_first_of(kNameSeparators, at) - at)).size();
  if (pieces.empty()) return "";
  auto first = std::ranges::find_if_not(pieces, is_counter);
  if (first == pieces.end() || has_digit(*first)) first = pieces.begin();
  auto end = std::find_if(first + 1, pieces.end(), has_digit);
  if (pieces.end() - end == 1 && is_word_with_number(*end)) ++end;
  const std::string_view last = *std::prev(end);
  std::string name(first->begin(), last.end());
  if (last.end() == pieces.back().end()) name.resize(name.find_last_not_of(kDigits) + 1);
  const bool is_number = name.find_first_not_of(kDigits) == std::string::npos;
  return !is_number && is_counter(name) ? "" : name;
}

}  // namespace

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  unsigned char before = 0;
  for (const unsigned char letter : without_archive_extension(name)) {
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; };
    if (is_letter(letter)) {
      if (!is_letter(before) || (std::isupper(letter) != 0 && std::islower(before) != 0))
        words.emplace_back();
      words.back() += static_cast<char>(std::tolower(letter));
    }
    before = letter;
  }
  return words;
}

bool has_word(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words_of(name),
                             [&](const std::string& word) { return is_among(word, words); });
}

std::optional<Split> split_named_by(std::string_view name) {
  std::vector<Split> named;
  for (const std::string& word : words_of(name)) {
    // In "eval_partition", the evaluation is the whole experiment.
    if (word == "partition" && has_word(name, {"eval", "evaluation"})) return std::nullopt;
    if (const std::optional<Split> split = split_of_word(word)) named.push_back(*split);
  }
  if (named.empty()) return std::nullopt;
  // "train_val" is for training, and "test_dev" for the test.
  const auto [first, last] = std::ranges::minmax(named);
  if (first == Split::kTrain) return last == Split::kTest ? std::nullopt : std::optional(first);
  return last;
}

std::optional<Split> split_called(std::string_view name) {
  return words_of(name).size() == 1 ? split_named_by(name) : std::nullopt;
}

std::optional<Split> split_in_path(std::string_view path) {
  for (; !path.empty(); path = folder_of(path)) {
    if (const std::optional<Split> split = split_named_by(file_name_of(path))) return split;
  }
  return std::nullopt;
}

bool is_container_name(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  if (words.empty()) return false;
  // Without a number, "photo" or "video" may well be a class.
  return (words.size() == 1 && is_among(words[0], {"images", "imgs", "img", "jpg", "jpeg", "png",
                                                   "frames", "data", "files", "rgb"})) ||
         (has_digit(name) &&
          is_among(words.back(),
                   {"images",  "imgs",  "image",  "photos", "videos", "video", "clip",
                    "part",    "batch", "shard",  "chunk",  "fold",   "set",   "session",
                    "patient", "study", "series", "scan",   "slide",  "day"}));
}

bool names_unlabelled(std::string_view name) {
  std::string letters = fmt::to_string(fmt::join(words_of(name), ""));
  for (const std::string_view ending : {"images", "data", "photos"}) {
    if (letters.ends_with(ending)) letters.resize(letters.size() - ending.size());
  }
  return is_among(
      letters, {"nolabel", "nolabels", "unlabeled", "unlabelled", "unlabel", "notlabeled",
                "notlabelled", "tolabel", "tobelabeled", "tobelabelled", "untagged", "unannotated",
                "unsorted", "tosort", "unclassified", "uncategorized", "uncategorised", "todo"});
}

std::optional<std::string> mask_word_in(std::string_view name) {
  for (std::string& word : words_of(name)) {
    if (is_among(word,
                 {"mask", "masks", "trimap", "trimaps", "seg", "segmentation", "segmentations",
                  "annotation", "annotations", "gt", "truth", "label", "labels"}))
      return std::move(word);
  }
  return std::nullopt;
}

std::string class_in(std::string_view path, ClassFrom from) {
  const std::string_view folder = folder_of(path);
  switch (from) {
    case ClassFrom::kPath: return as_unpacked(folder);
    case ClassFrom::kTop: return as_unpacked(folder.substr(0, folder.find('/')));
    case ClassFrom::kGrandparent: return as_unpacked(class_of(folder));
    case ClassFrom::kName: return class_in_name(stem_of(path));
    default: return std::string(without_archive_extension(file_name_of(folder)));
  }
}

std::string number_in_path(std::string_view path, ClassFrom from) {
  if (from != ClassFrom::kName) return class_in(path, from);
  const std::string_view stem = stem_of(path);
  size_t start = stem.find_first_of(kDigits);
  if (start == std::string_view::npos) return "";
  const size_t end = stem.find_last_of(kDigits, stem.find_first_not_of(".0123456789", start)) + 1;
  // After a word, a dash only separates.
  if (const std::string_view before = stem.substr(0, start);
      before == "-" || before.ends_with("_-"))
    --start;
  return std::string(stem.substr(start, end - start));
}

}  // namespace trainer
