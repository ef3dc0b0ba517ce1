#include "trainer/data/image_source.h"

namespace trainer {

ImageSource::ImageSource(SampleList list, DecodeOptions decode,
                         const std::optional<CacheOptions>& cache)
    : list_(std::move(list)), decode_(decode) {
  if (cache) cache_ = std::make_unique<ImageCache>(*cache, std::ssize(list_.paths));
}

Image ImageSource::decode(int64_t index, const ChooseArea& choose) const {
  if (cache_) {
    const uint64_t stamp = list_.stamp(index);
    if (std::optional<Image> part = cache_->find(index, stamp, choose)) return std::move(*part);
    if (!cache_->full()) {
      const Image whole = decode_image(list_.read(index), decode_);
      cache_->add(index, stamp, whole);
      return whole.crop(choose(whole.size()));
    }
  }
  return decode_image(list_.read(index), decode_, choose);
}

}  // namespace trainer
