#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "augment/image_ops.h"
#include "core/random.h"
#include "trainer/config/choices.h"

namespace trainer {

/// The interpolation and fill colour of a policy's geometric operations.
struct Canvas {
  /// If unset, the interpolation is drawn for each operation.
  std::optional<Interpolation> interpolation{};
  Color fill{};

  /// Draws what a policy leaves to chance: the direction, the place and the filter.
  OpCall draw_call(double level, Rng& rng) const;
};

/// Bilinear or bicubic at random, unless `fixed` says which.
Interpolation draw_interpolation(std::optional<Interpolation> fixed, Rng& rng);

using Policy = std::function<void(Image&, const Canvas&, Rng&)>;

/// Reads timm's notation, such as "rand-m9-inc1", "augmix-m3-w3" or "v0-mstd0.5". Throws
/// InputError.
Policy make_policy(std::string_view text, AaFlavor flavor = AaFlavor::kAuto);

}  // namespace trainer
