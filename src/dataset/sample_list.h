#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/files.h"

namespace trainer {

/// Class names, in the order of their indices.
using ClassNames = std::vector<std::string>;

struct LabelRows;

/// Files and their labels.
struct SampleList {
  fs::path root;
  /// The paths are relative to the root. An archive counts as a folder.
  std::vector<std::string> paths;
  /// Each sample's class or, if `rows` is set, its index into those.
  std::vector<int32_t> labels;
  /// From a video list: the images in each folder of frames, or 0 for a video file.
  std::vector<int32_t> frame_counts{};
  /// Set for labels that are tags or numbers.
  std::shared_ptr<const LabelRows> rows{};
  /// Each sample's group, such as its patient; empty without groups.
  std::vector<std::string> groups{};
  /// In a scored split, 1 for each sample that has a relative in training. Empty if none has.
  std::vector<uint8_t> leaked{};

  /// The sample's full path, as shown to the user.
  std::string name(int64_t index) const { return root / paths[index]; }
  /// Reads a sample's image file. Throws InputError.
  std::string read(int64_t index) const;
  /// A hash of the file's size and of up to `most` bytes from its middle; 0 if it is unreadable.
  uint64_t glimpse(int64_t index, int64_t most = 4096) const;
  /// A hash of the file's size and change time, which invalidates cached copies.
  uint64_t stamp(int64_t index) const;
};

/// A digest of the file names and labels, which does not depend on where the folder is.
std::string fingerprint(const SampleList& samples);
/// The same with a glimpse of some of the files, which tells other pictures under the same names.
std::string content_fingerprint(const SampleList& samples);
/// A digest that changes if any label or file does, and also if the files are moved or copied.
std::string strict_fingerprint(const SampleList& samples);

}  // namespace trainer
