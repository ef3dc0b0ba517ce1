#include "ops/cpu/gather.h"

namespace trainer::cpu {
namespace {

// On maps up to this size, a sixth or more of a 3x3 kernel's products are with padding.
constexpr int64_t kMaxSmallMapPixels = 64;

MapShape input_of(const ConvShape& s) { return {s.height, s.width, s.inputs}; }
MapShape output_of(const ConvShape& s) { return {s.out_height(), s.out_width(), s.outputs}; }

std::vector<uint64_t> taps_inside(const Gather& gather, int64_t points, int64_t side,
                                  int64_t Tap::* shift) {
  std::vector<uint64_t> bits(points);
  for (int64_t point = 0; point < points; ++point) {
    for (size_t i = 0; i < gather.taps.size(); ++i) {
      const int64_t place = point * gather.source_step + gather.taps[i].*shift;
      if (place >= 0 && place < side) bits[point] |= uint64_t{1} << i;
    }
  }
  return bits;
}

}  // namespace

Gather forward_gather(const ConvShape& s, int64_t taps_per_run) {
  Gather gather{input_of(s), output_of(s), s.out_height(), s.out_width(), s.stride};
  for (int64_t i = 0; i < s.kernel * s.kernel; i += taps_per_run)
    gather.taps.push_back({i / s.kernel - s.padding, i % s.kernel - s.padding, i});
  return gather;
}

std::vector<Gather> backward_gathers(const ConvShape& s) {
  std::vector<Gather> gathers;
  for (int64_t top = 0; top < std::min(s.stride, s.height); ++top) {
    for (int64_t left = 0; left < std::min(s.stride, s.width); ++left) {
      Gather gather{output_of(s),
                    input_of(s),
                    blocks_of(s.height - top, s.stride),
                    blocks_of(s.width - left, s.stride),
                    1,
                    s.stride,
                    top,
                    left};
      for (int64_t i = 0; i < s.kernel * s.kernel; ++i) {
        const int64_t down = top + s.padding - i / s.kernel;
        const int64_t right = left + s.padding - i % s.kernel;
        if (down % s.stride == 0 && right % s.stride == 0)
          gather.taps.push_back({down / s.stride, right / s.stride, i});
      }
      gathers.push_back(std::move(gather));
    }
  }
  return gathers;
}

// A tile skips a tap only if all its rows can. So on small maps, one point of all samples comes
// before the next point.
GatherRows::GatherRows(const Gather& gather, int64_t batch)
    : gather_(gather),
      batch_(batch),
      inside_rows_(taps_inside(gather, gather.height, gather.source.height, &Tap::down)),
      inside_columns_(taps_inside(gather, gather.width, gather.source.width, &Tap::right)),
      samples_first_(gather.taps.size() > 1 && gather.height * gather.width <= kMaxSmallMapPixels),
      pointwise_(gather.taps.size() == 1 && gather.taps[0].down == 0 && gather.taps[0].right == 0 &&
                 gather.source_step == 1 && gather.target_step == 1 &&
                 gather.source.height == gather.target.height &&
                 gather.source.width == gather.target.width) {}

void GatherRows::operator()(Range range, Row* rows) const {
  const Gather& s = gather_;
  const int64_t left_step = s.source.offset(0, 0, s.source_step);
  const int64_t result_step = s.target.offset(0, 0, s.target_step);
  if (pointwise_) {
    for (int64_t i = range.begin; i < range.end; ++i) *rows++ = {i * left_step, i * result_step};
    return;
  }
  const int64_t points = s.height * s.width;
  const int64_t point = samples_first_ ? range.begin / batch_ : range.begin % points;
  int64_t sample = samples_first_ ? range.begin % batch_ : range.begin / points;
  int64_t y = point / s.width;
  int64_t x = point % s.width;
  const auto wraps = [](int64_t& index, int64_t by, int64_t count) {
    index += by;
    if (index == count) index = 0;
    return index == 0;
  };
  for (const Row* const end = rows + range.size(); rows < end;) {
    const int64_t count = samples_first_ ? 1 : std::min(s.width - x, end - rows);
    const Row first{s.source.offset(sample, y * s.source_step, x * s.source_step),
                    s.target_offset(sample, y, x), inside_rows_[y]};
    for (int64_t i = 0; i < count; ++i)
      *rows++ = {first.left + i * left_step, first.result + i * result_step,
                 first.pieces & inside_columns_[x + i]};
    if (samples_first_ && !wraps(sample, 1, batch_)) continue;
    if (wraps(x, count, s.width) && wraps(y, 1, s.height) && !samples_first_) ++sample;
  }
}

}  // namespace trainer::cpu
