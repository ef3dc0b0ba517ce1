#include "augment/clip.h"

#include <algorithm>

namespace trainer {
namespace {

// NumPy's linspace(first, last, count), truncated, capped below `last` and padded to `frames`.
std::vector<int64_t> evenly(int64_t first, int64_t last, int64_t count, int frames) {
  std::vector<int64_t> indices(frames, last - 1);
  const double step =
      count > 1 ? static_cast<double>(last - first) / static_cast<double>(count - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    indices[i] = std::min(
        static_cast<int64_t>(static_cast<double>(i) * step + static_cast<double>(first)), last - 1);
  }
  return indices;
}

}  // namespace

std::vector<int64_t> ClipSampler::clip(int64_t length, Rng* rng) const {
  if (kind == Kind::kDense) {
    const int64_t span = int64_t{frames} * rate;
    if (length <= span) return evenly(0, length, length / rate, frames);
    const int64_t end = rng != nullptr ? span + rng->below(length - span) : (span + length) / 2;
    return evenly(end - span, end, frames, frames);
  }
  std::vector<int64_t> indices(frames);
  const int64_t part = length / frames;
  const int64_t choices = std::max<int64_t>(kind == Kind::kSparse ? part - 1 : part, 1);
  for (int64_t i = 0; i < frames; ++i) {
    const int64_t offset = rng != nullptr ? rng->below(choices) : choices / 2;
    indices[i] = part > 0 ? i * part + offset : std::max<int64_t>(i - (frames - length), 0);
  }
  return indices;
}

std::vector<int64_t> ClipSampler::test_clip(int64_t length, int segment, int segments) const {
  std::vector<int64_t> indices(frames);
  if (kind == Kind::kDense) {
    const int64_t kept = (length + rate - 1) / rate;
    const int64_t spare = std::max<int64_t>(kept - frames, 0);
    const int64_t start =
        segments == 1
            ? spare / 2
            : static_cast<int64_t>(segment * (static_cast<double>(spare) / (segments - 1)));
    for (int i = 0; i < frames; ++i) indices[i] = std::min(start + i, kept - 1) * rate;
    return indices;
  }
  const double tick = static_cast<double>(length) / frames;
  const double offset = segments == 1 ? tick / 2 : segment * tick / segments;
  for (int i = 0; i < frames; ++i) indices[i] = static_cast<int64_t>(offset + tick * i);
  return indices;
}

std::vector<Image> spread_crops(const EvalTransform& transform, const LazyImage& frame, int count) {
  if (count == 1) return transform(frame);
  const Image image = frame(Rect::whole);
  const Size resized = transform.resized_size(image.size());
  const Size spare{resized.width - transform.size.width, resized.height - transform.size.height};
  std::vector<Image> crops;
  for (int i = 0; i < count; ++i) {
    const auto along = [&](int room) {
      return static_cast<int>(i * (static_cast<double>(room) / (count - 1)));
    };
    const bool tall = spare.height >= spare.width;
    crops.push_back(transform.window(image, tall ? spare.width / 2 : along(spare.width),
                                     tall ? along(spare.height) : spare.height / 2));
  }
  return crops;
}

}  // namespace trainer
