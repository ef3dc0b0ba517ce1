#pragma once

#include "core/label_kind.h"
#include "trainer/config/config.h"

// What a first config must know of the data, and the lines that follow from that alone.
namespace trainer {

struct DataProfile {
  /// To train on; and to validate and test on.
  int64_t images;
  int64_t scored_images;
  int short_side;
  /// For one image, while all cores decode.
  double decode_seconds;
  /// The largest class over the smallest.
  double imbalance;
  /// The keys without which the images would come out nearly blank.
  std::string pixel_lines;
};

/// Logs what it finds. Throws InputError.
DataProfile profile_data(const Config& config);

/// Empty unless the photos are much larger than a model's input of this size.
std::string shrink_line(const DataProfile& data, int size);
/// Empty for classes, which a centre crop rarely hides.
std::string whole_picture_lines(LabelKind labels);
std::string augmentation_lines(LabelKind labels, bool tiny, bool pretrained);

}  // namespace trainer
