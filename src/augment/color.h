#pragma once

#include "core/random.h"
#include "trainer/media/image.h"

// Colour operations, in place, with the arithmetic of Pillow's ImageOps and ImageEnhance.

namespace trainer {

void auto_contrast(Image& image);
void equalize(Image& image);
void invert(Image& image);
void posterize(Image& image, int bits);
/// Inverts the values from `threshold` up.
void solarize(Image& image, int threshold);
/// Brightens the values below 128.
void solarize_add(Image& image, int amount);

// A factor of 1 keeps the image; 0 makes it black, flat, grey and smooth, in this order.
void adjust_brightness(Image& image, double factor);
void adjust_contrast(Image& image, double factor);
void adjust_saturation(Image& image, double factor);
void adjust_sharpness(Image& image, double factor);

/// Brightness, contrast and saturation in random order, by factors within `strength` of 1.
void color_jitter(Image& image, double strength, Rng& rng);

/// AlexNet's lighting noise: shifts all pixels along the principal components of ImageNet's
/// colours.
void shift_lighting(Image& image, double deviation, Rng& rng);

}  // namespace trainer
