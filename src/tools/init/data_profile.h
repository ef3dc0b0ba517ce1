#pragma once

#include "config/config_file.h"
#include "core/label_kind.h"
#include "dataset/index.h"
#include "media/exposure.h"

// What a first config must know of the data, and the keys that follow from that alone.
namespace trainer {

struct DataProfile {
  /// The number of training images, and of validation and test images together.
  int64_t images;
  int64_t scored_images;
  int short_side;
  /// The geometric mean of the width over the height.
  double aspect;
  /// How many classes, tags or targets there are.
  int64_t outputs;
  /// The time to decode one image while all cores are decoding.
  double decode_seconds;
  /// The ratio of the largest class's size to the smallest's.
  double imbalance;
  /// Tells which keys keep the images from coming out nearly blank.
  Exposure exposure;

  std::string describe_imbalance() const {
    return fmt::format("the largest class is {:.0f} times the smallest", imbalance);
  }
};

/// Measures the data that `config` points to, and logs what it finds. Throws InputError.
DataProfile profile_data(const Config& config);

/// The start of every first config: the task, the precision, where the data is, and how its
/// pictures are decoded for an input of this size.
ConfigFile begin_config(const Config& config, const DataProfile& data, bool amp, int size);
/// Whether photos are so much larger than such an input that they are decoded at a fraction of
/// their size.
inline bool are_shrunk(const DataProfile& data, int size) { return data.short_side >= 4 * size; }

/// Keeps the whole picture in evaluation.
void add_whole_picture(ConfigFile& file);
void add_augmentation(ConfigFile& file, LabelKind labels);
/// Adds the keys for AdamW with a cosine schedule.
void add_solver(ConfigFile& file, double lr, int64_t epochs, int warmup_epochs);

/// Indexes the data as training would, and logs what that finds: each split's size, the first
/// classes, a file with its label, and what is left out. Throws InputError.
Splits index_and_summarize(const Config& config);

}  // namespace trainer
