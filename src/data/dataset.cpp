#include "trainer/data/dataset.h"

#include <algorithm>

namespace trainer {

ImageDataset::ImageDataset(SampleList images, DecodeOptions decode, const EvalTransform& transform)
    : images_(std::move(images)),
      decode_(decode),
      frame_size_(transform.size),
      views_(transform.views),
      transform_([transform](const LazyImage& picture, Rng) { return transform(picture); }) {}

ImageDataset::ImageDataset(SampleList images, DecodeOptions decode, const TrainTransform& transform)
    : images_(std::move(images)),
      decode_(decode),
      frame_size_(transform.size),
      views_(transform.views),
      transform_(transform) {}

void ImageDataset::load(int64_t index, Rng rng, std::span<uint8_t> pixels) const {
  const std::string file = read_file(name(index), kMaxImageFileBytes);
  const auto picture = [&](const ChooseArea& choose) {
    return decode_image(file, decode_, choose);
  };
  auto end = pixels.begin();
  for (const Image& view : transform_(picture, rng)) end = std::ranges::copy(view.bytes(), end).out;
}

}  // namespace trainer
