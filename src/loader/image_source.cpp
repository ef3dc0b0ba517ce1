#include "loader/image_source.h"

namespace trainer {

ImageSource::ImageSource(SampleList list, DecodeOptions decode,
                         const std::optional<CacheOptions>& cache)
    : list_(std::move(list)), decode_(decode) {
  if (cache) cache_ = std::make_unique<ImageCache>(*cache, std::ssize(list_.paths));
}

Image ImageSource::decode(int64_t index, const ChooseArea& choose) const {
  if (!cache_) return decode_image(list_.read(index), decode_, choose);
  // Choosing draws random numbers, so it happens once even if the cache fails in mid-copy.
  std::optional<Rect> chosen;
  const ChooseArea choose_once = [&](Size size) {
    return chosen ? *chosen : chosen.emplace(choose(size));
  };
  const uint64_t stamp = list_.stamp(index);
  if (std::optional<Image> part = cache_->find(index, stamp, choose_once)) return std::move(*part);
  if (!cache_->full() || cache_->has_record(index)) {
    const Image whole = decode_image(list_.read(index), decode_);
    cache_->add(index, stamp, whole);
    return whole.crop(choose_once(whole.size()));
  }
  return decode_image(list_.read(index), decode_, choose_once);
}

}  // namespace trainer
