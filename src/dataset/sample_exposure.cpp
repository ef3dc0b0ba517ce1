#include "dataset/sample_exposure.h"

#include <algorithm>

#include "core/error.h"
#include "dataset/sources/walk.h"

namespace trainer {

Exposure exposure_of(const SampleList& images, const DecodeOptions& options) {
  const int64_t count = std::ssize(images.paths);
  const int64_t tried = std::min<int64_t>(count, 24);
  Exposure exposure(options);
  for (int64_t i = 0; i < tried; ++i) {
    const int64_t index = i * count / tried;
    // A JPEG has neither more bits nor transparency, and would only delay the start.
    if (extension_of(images.paths[index]).starts_with(".jp")) continue;
    try {
      exposure.add(images.read(index));
    } catch (const InputError&) {
      continue;  // loading will report it
    }
  }
  return exposure;
}

}  // namespace trainer
