#include "augment/mix.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace trainer {
namespace {

Rect draw_box(const MixOptions& options, Size size, Rng& rng) {
  if (options.cutmix_minmax.empty()) {
    const double side = std::sqrt(1 - rng.beta(options.cutmix_alpha));
    const int half_width = static_cast<int>(size.width * side) / 2;
    const int half_height = static_cast<int>(size.height * side) / 2;
    const Rect box{rng.between(0, size.width - 1) - half_width,
                   rng.between(0, size.height - 1) - half_height, 2 * half_width, 2 * half_height};
    return box.intersect(Rect::whole(size));
  }
  // From [low, high), or `low` if that is empty.
  const auto draw = [&](double low, double high) {
    return rng.between(static_cast<int>(low),
                       std::max(static_cast<int>(low), static_cast<int>(high) - 1));
  };
  const std::vector<double>& range = options.cutmix_minmax;
  const int width = draw(size.width * range[0], size.width * range[1]);
  const int height = draw(size.height * range[0], size.height * range[1]);
  return {draw(0, size.width - width), draw(0, size.height - height), width, height};
}

Mix draw_mix(const MixOptions& options, Size size, Rng& rng) {
  if (!rng.chance(options.probability)) return {};
  if (!options.cutmix_on() ||
      (options.mixup_alpha > 0 && !rng.chance(options.switch_probability))) {
    return {.own_share = rng.beta(options.mixup_alpha)};
  }
  const Rect box = draw_box(options, size, rng);
  return {1 - static_cast<double>(box.size().area()) / static_cast<double>(size.area()), box};
}

void mix_into(std::span<uint8_t> image, std::span<const uint8_t> partner, const Mix& mix,
              int width) {
  if (mix.box) {
    for (ptrdiff_t y = mix.box->y; y < mix.box->y + mix.box->height; ++y) {
      const ptrdiff_t start = (y * width + mix.box->x) * kChannels;
      std::copy_n(partner.begin() + start, mix.box->width * kChannels, image.begin() + start);
    }
  } else if (mix.own_share < 1) {
    const int own = mix.own_weight();
    for (size_t i = 0; i < image.size(); ++i) {
      image[i] = (image[i] * own + partner[i] * (Mix::kWhole - own) + Mix::kWhole / 2) >> 16;
    }
  }
}

}  // namespace

int Mix::own_weight() const {
  return box ? kWhole : static_cast<int>(std::lround(own_share * kWhole));
}

std::vector<Mix> draw_mixes(const MixOptions& options, int epoch, int64_t count, Size size,
                            Rng rng) {
  std::vector<Mix> mixes(count);
  const bool on = options.on() && (options.off_epoch == 0 || epoch < options.off_epoch);
  for (int64_t i = 0; on && i < options.kept(count); ++i) {
    const int64_t partner = count - 1 - i;
    if (options.mode == MixMode::kBatch && i > 0) {
      mixes[i] = mixes[0];
    } else if (options.mode == MixMode::kPair && partner < i) {
      mixes[i] = mixes[partner];
    } else {
      mixes[i] = draw_mix(options, size, rng);
    }
  }
  const bool random = options.partner == MixPartner::kRandom;
  const std::vector<int64_t> shuffled = rng.permutation(random ? count : 0);
  for (int64_t i = 0; i < count; ++i) mixes[i].partner = random ? shuffled[i] : count - 1 - i;
  return mixes;
}

void apply_mixes(std::span<const Mix> mixes, Size size, std::span<uint8_t> batch) {
  const size_t frame_bytes = size.area() * kChannels;
  const auto sample = [&](size_t i) {
    const size_t bytes = batch.size() / mixes.size();
    return batch.subspan(i * bytes, bytes);
  };
  // Along a cycle of partners, only the first is changed before it is needed.
  std::vector<bool> done(mixes.size());
  std::vector<uint8_t> first;
  for (size_t start = 0; start < mixes.size(); ++start) {
    if (done[start]) continue;
    first.assign(sample(start).begin(), sample(start).end());
    for (size_t i = start; !done[i]; i = mixes[i].partner) {
      const std::span<const uint8_t> partner =
          std::cmp_equal(mixes[i].partner, start) ? first : sample(mixes[i].partner);
      for (size_t at = 0; at < partner.size(); at += frame_bytes) {
        mix_into(sample(i).subspan(at, frame_bytes), partner.subspan(at, frame_bytes), mixes[i],
                 size.width);
      }
      done[i] = true;
    }
  }
}

}  // namespace trainer
