#pragma once

#include "dataset/sample_list.h"
#include "loader/image_cache.h"

namespace trainer {

/// The pictures of a list, from their files or from a cache. Safe to use from many threads.
class ImageSource {
 public:
  explicit ImageSource(SampleList list, DecodeOptions decode = {},
                       const std::optional<CacheOptions>& cache = {});

  const SampleList& list() const { return list_; }
  /// Decodes the chosen part of a picture. Throws InputError if it is unreadable.
  Image decode(int64_t index, const ChooseArea& choose = Rect::whole) const;

 private:
  SampleList list_;
  DecodeOptions decode_;
  std::unique_ptr<ImageCache> cache_;
};

}  // namespace trainer
