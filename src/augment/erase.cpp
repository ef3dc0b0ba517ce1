#include "augment/erase.h"

#include <cmath>

namespace trainer {

std::vector<Rect> draw_erased_boxes(const EraseOptions& options, Size size, Rng& rng) {
  std::vector<Rect> boxes;
  if (!rng.chance(options.probability)) return boxes;
  const int count = rng.between(1, options.max_count);
  for (int i = 0; i < count; ++i) {
    for (int attempt = 0; attempt < 10; ++attempt) {
      const double area = rng.uniform(0.02, 1.0 / 3) * static_cast<double>(size.area()) / count;
      const double aspect = rng.log_uniform(0.3, 1 / 0.3);
      const auto height = static_cast<int>(std::lround(std::sqrt(area * aspect)));
      const auto width = static_cast<int>(std::lround(std::sqrt(area / aspect)));
      if (width >= size.width || height >= size.height) continue;
      boxes.push_back({rng.between(0, size.width - width), rng.between(0, size.height - height),
                       width, height});
      break;
    }
  }
  return boxes;
}

}  // namespace trainer
