#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/random.h"
#include "trainer/config/choices.h"
#include "trainer/media/image.h"

// Mixup and cutmix.

namespace trainer {

struct MixOptions {
  double mixup_alpha = 0;
  double cutmix_alpha = 0;
  /// Empty, or the range of a cutmix box's sides relative to the image's.
  std::vector<double> cutmix_minmax{};
  double probability = 1;
  double switch_probability = 0.5;
  MixMode mode = MixMode::kBatch;
  /// With kFlip, image i of a batch of n mixes with image n - 1 - i.
  MixPartner partner = MixPartner::kFlip;
  /// The first epoch without mixing; 0 for none.
  int off_epoch = 0;

  bool cutmix_on() const { return cutmix_alpha > 0 || !cutmix_minmax.empty(); }
  bool on() const { return mixup_alpha > 0 || cutmix_on(); }
  /// How many of the `loaded` images remain after mixing.
  int64_t kept(int64_t loaded) const {
    return on() && mode == MixMode::kHalf ? loaded / 2 : loaded;
  }
};

/// How one image is mixed with its partner.
struct Mix {
  /// The share of the image that stays its own, which is also the weight of its own label.
  double own_share = 1;
  /// Cutmix takes this box from the partner. Without it, the images are blended.
  std::optional<Rect> box{};
  /// The partner's index in the batch. A batch's partners are a permutation of it.
  int64_t partner = 0;

  static constexpr int kWhole = 1 << 16;
  /// The weight, out of kWhole, of its own pixels outside the box.
  int own_weight() const;
};

/// Draws one Mix for each of `count` images.
std::vector<Mix> draw_mixes(const MixOptions& options, int epoch, int64_t count, Size size,
                            Rng rng);

/// Mixes a batch in place. A sample is one RGB frame of `size` or several, which all mix alike.
void apply_mixes(std::span<const Mix> mixes, Size size, std::span<uint8_t> batch);

}  // namespace trainer
