#pragma once

#include <vector>

#include "core/random.h"
#include "trainer/config/choices.h"
#include "trainer/media/image.h"

namespace trainer {

struct EraseOptions {
  double probability = 0;
  EraseMode mode = EraseMode::kConst;
  int max_count = 1;
  /// Spares each sample's first view or, if it has only one, the first half of a batch.
  bool spare_first_split = false;
};

/// The boxes that random erasing covers in one image; often none.
std::vector<Rect> draw_erased_boxes(const EraseOptions& options, Size size, Rng& rng);

}  // namespace trainer
