#include "trainer/data/dataset.h"

#include <algorithm>

namespace trainer {

Size ImageDataset::frame_size() const {
  return std::visit([](const auto& transform) { return transform.size; }, transform_);
}

int ImageDataset::views() const {
  return std::visit([](const auto& transform) { return transform.views; }, transform_);
}

void ImageDataset::load(int64_t index, Rng rng, std::span<uint8_t> pixels) const {
  const auto picture = [&](const ChooseArea& choose) { return images_->decode(index, choose); };
  const auto* random = std::get_if<TrainTransform>(&transform_);
  auto end = pixels.begin();
  for (const Image& view :
       random != nullptr ? (*random)(picture, rng) : std::get<EvalTransform>(transform_)(picture))
    end = std::ranges::copy(view.bytes(), end).out;
}

std::shared_ptr<const Dataset> ImageDataset::resized(Size frame) const {
  Transform changed = transform_;
  std::visit([&](auto& transform) { transform.size = frame; }, changed);
  return std::make_shared<ImageDataset>(images_, std::move(changed));
}

}  // namespace trainer
