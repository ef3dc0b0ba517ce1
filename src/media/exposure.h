#pragma once

#include "media/decode.h"

namespace trainer {

/// Notices when a data set's pictures come out nearly blank, and finds the options that show them.
class Exposure {
 public:
  explicit Exposure(const DecodeOptions& options) : options_(options) {}

  /// Takes one more file into account. Throws InputError.
  void add(std::string_view bytes);

  /// Suggests a value range if the samples use a sliver of theirs, or lie beyond it.
  std::optional<std::array<double, 2>> better_range() const;
  /// Suggests a background if most pictures have their shape only in their transparency.
  std::optional<Color> better_background() const;

 private:
  DecodeOptions options_;
  std::array<double, 2> assumed_{};
  /// Some of each picture's samples.
  std::vector<float> samples_;
  bool has_whole_numbers_ = true;
  int pictures_ = 0;
  int dark_shapes_ = 0;
  int light_shapes_ = 0;
};

}  // namespace trainer
