#pragma once

#include "trainer/media/image.h"

namespace trainer {

/// How well the edges of two pictures correlate, up to 1, where one is best laid over the other.
/// It is 0 if even their outlines differ. Either may be a resized, stretched or recompressed crop
/// that keeps half of each side or more.
double likeness(const Image& first, const Image& second);

}  // namespace trainer
