#pragma once

#include <ATen/ATen.h>

#include "dataset/sample_list.h"
#include "dataset/split/groups.h"
#include "media/decode.h"

namespace trainer {

/// More pictures than this are not compared, since each takes 9 KB of memory meanwhile.
inline constexpr size_t kMaxComparedPictures = 100'000;

/// Finds how alike each picture is to those most like it: first by their pixels, then by their
/// `features` if those are defined, in which an unreadable picture has zeros. `tick` is called
/// often, and may throw.
std::vector<Evidence> find_look_alikes(const SampleList& samples, DecodeOptions decode,
                                       const at::Tensor& features,
                                       const std::function<void()>& tick);

}  // namespace trainer
