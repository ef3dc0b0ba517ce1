#pragma once

#include <optional>

#include "trainer/checkpoint/snapshot.h"
#include "trainer/media/image.h"

namespace trainer {

struct WeightsChoice {
  /// Empty: the best snapshot, else the file that the config names.
  fs::path file;
  /// Unset: the average if the snapshot says that it scored better.
  std::optional<bool> ema;
};

struct FileWeights {
  fs::path file;
  StateDict tensors;
  /// The input that they were trained on, if the file says.
  std::optional<Size> trained_size{};
  bool averaged = false;
};

/// The model's or the average's; unless `ema` says which, those that scored better.
FileWeights choose_weights(const fs::path& file, const Snapshot& snapshot,
                           std::optional<bool> ema = {});

/// `path` itself, or the weights in a folder laid out as on the hub.
fs::path weights_in(const fs::path& path);

enum class Head : uint8_t { kMustFit, kMayBeNew };

}  // namespace trainer
