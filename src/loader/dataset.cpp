#include "loader/dataset.h"

#include <algorithm>

namespace trainer {

Image load_strip(const Dataset& dataset, int64_t index) {
  const Size frame = dataset.frame_size();
  Image strip({frame.width, frame.height * dataset.views() * std::max(dataset.frames(), 1)});
  dataset.load(index, Rng(0, Purpose::kSample), strip.bytes());
  return strip;
}

Image first_view(const Dataset& dataset, int64_t index) {
  return load_strip(dataset, index).crop(Rect::whole(dataset.frame_size()));
}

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
