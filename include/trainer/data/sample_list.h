#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trainer/core/files.h"

namespace trainer {

/// Class names, in the order of their indices.
using ClassNames = std::vector<std::string>;

/// Where a file lies in one of a list's archives.
struct ArchiveMember {
  int64_t offset;
  uint32_t size;
  uint32_t archive;
};

struct LabelRows;

/// Files and their labels.
struct SampleList {
  fs::path root;
  /// Relative to the root. An archive counts as a folder.
  std::vector<std::string> paths;
  /// Each one's class or, if there are `rows`, its row among those.
  std::vector<int32_t> labels;
  /// From a video list: the images in each folder of frames, or 0 for a video file.
  std::vector<int32_t> frame_counts{};
  /// Both empty, unless the files are in archives.
  std::vector<fs::path> archives{};
  std::vector<ArchiveMember> members{};
  /// Set for labels that are tags or numbers.
  std::shared_ptr<const LabelRows> rows{};
  /// Empty, or each one's group, such as its patient.
  std::vector<std::string> groups{};

  /// Where the user finds the file.
  std::string name(int64_t index) const { return root / paths[index]; }
  /// An image file's content. Throws InputError.
  std::string read(int64_t index) const;
  /// Changes when the file does.
  uint64_t stamp(int64_t index) const;
};

/// The same for equal file names and labels, wherever the folder is.
std::string fingerprint(const SampleList& samples);

}  // namespace trainer
