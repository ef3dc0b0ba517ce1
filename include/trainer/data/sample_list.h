#pragma once

#include <cstdint>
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

/// Files and their labels.
struct SampleList {
  fs::path root;
  /// Relative to the root. An archive counts as a folder.
  std::vector<std::string> paths;
  std::vector<int32_t> labels;
  /// From a video list: the images in each folder of frames, or 0 for a video file.
  std::vector<int32_t> frame_counts{};
  /// Both empty, unless the files are in archives.
  std::vector<fs::path> archives{};
  std::vector<ArchiveMember> members{};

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
