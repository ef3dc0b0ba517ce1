#include "ops/simd/depthwise.h"

#include "ops/cpu/gather.h"
#include "ops/simd/depthwise_row.h"
#include "ops/simd/target.h"

namespace trainer::cpu {
namespace {

// Cuts a gather into bands of rows, and finds each one's window of the source.
class Bands {
 public:
  Bands(const Gather& gather, Values source, int64_t rows)
      : gather_(gather), source_(source), rows_(rows) {
    if (gather.taps.empty()) return;
    const auto [top, bottom] = std::ranges::minmax(gather.taps, {}, &Tap::down);
    const auto [left, right] = std::ranges::minmax(gather.taps, {}, &Tap::right);
    top_ = top.down;
    left_ = left.right;
    reach_ = bottom.down - top_ + 1;
    width_ = (round_up(gather.width, simd::kDepthwiseTile) - 1) * gather.source_step + right.right -
             left_ + 1;
    for (const Tap& tap : gather.taps)
      taps_.push_back({(tap.down - top_) * width_ + tap.right - left_, tap.index});
  }

  int64_t scratch_floats() const {
    return (window_rows(rows_) * width_ + rows_ * gather_.width) * simd::target().lanes;
  }

  simd::Band at(int64_t sample, int64_t y, float* scratch) const {
    const MapShape& map = gather_.source;
    const int64_t height = std::clamp<int64_t>(gather_.height - y, 0, rows_);
    const simd::Window window{source_ + map.offset(sample, 0, 0),
                              map.height,
                              map.width,
                              y * gather_.source_step + top_,
                              left_,
                              window_rows(height),
                              width_};
    return {window, map.channels, height, gather_.width, gather_.source_step, taps_, scratch};
  }

 private:
  int64_t window_rows(int64_t rows) const { return (rows - 1) * gather_.source_step + reach_; }

  const Gather& gather_;
  Values source_;
  int64_t rows_;
  int64_t top_ = 0;
  int64_t left_ = 0;
  int64_t reach_ = 0;
  int64_t width_ = 0;
  std::vector<simd::WindowTap> taps_;
};

// A band's height in output rows. This band of the input and the next must fit the L2 cache.
int64_t band_rows(const ConvShape& s) {
  constexpr int64_t kBandBytes = 192 << 10;
  const int64_t row_bytes = s.stride * s.width * s.inputs * size_of(s.type);
  const int64_t most = std::max(kBandBytes / row_bytes, (s.kernel + 1) / s.stride);
  return blocks_of(s.out_height(), blocks_of(s.out_height(), std::max<int64_t>(most, 1)));
}

int64_t weight_count(const ConvShape& s) { return s.kernel * s.kernel * s.inputs; }

void transpose(const float* source, int64_t rows, int64_t columns, float* target) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row)
      target[column * rows + row] = source[row * columns + column];
  }
}

void order_by_tap(const ConvShape& s, float* weight, float* packed) {
  transpose(weight, s.inputs, s.kernel * s.kernel, packed);
}

// The gathers of a band follow each other, as they share its lines of the cache.
void run_gathers(const ConvShape& s, const std::vector<Gather>& gathers, Values source,
                 float* weight, float* packed, const Epilogue& epilogue) {
  const Scratch own(packed == nullptr ? weight_count(s) : 0);
  if (packed == nullptr) order_by_tap(s, weight, own.data());
  const int64_t rows = band_rows(s);
  std::vector<Bands> bands;
  int64_t floats = 0;
  for (const Gather& gather : gathers)
    floats = std::max(floats, bands.emplace_back(gather, source, rows).scratch_floats());
  const int64_t down = blocks_of(gathers[0].height, rows);
  for_ranges(s.batch * down, 1, [&](Range items) {
    const Scratch scratch(floats);
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t y = item % down * rows;
      for (size_t i = 0; i < gathers.size(); ++i) {
        const Gather& gather = gathers[i];
        if (y >= gather.height) continue;
        const simd::Placement placement{gather.target_offset(item / down, y, 0),
                                        gather.target.offset(0, gather.target_step, 0),
                                        gather.target.offset(0, 0, gather.target_step)};
        simd::convolve_band(bands[i].at(item / down, y, scratch.data()),
                            packed == nullptr ? own.data() : packed, placement, epilogue);
      }
    }
  });
}

void depthwise_forward(const ConvShape& s, Values input, float* weight, float* packed,
                       const Epilogue& epilogue) {
  if (!simd::has_row_kernel(s.kernel, s.stride) || s.inputs < simd::target().lanes ||
      epilogue.addend || epilogue.unactivated || epilogue.result.type != input.type)
    return run_gathers(s, {forward_gather(s)}, input, weight, packed, epilogue);
  const Scratch own(packed == nullptr ? weight_count(s) : 0);
  if (packed == nullptr) order_by_tap(s, weight, own.data());
  const int64_t height = s.out_height();
  const int64_t width = s.out_width();
  // A product of few rows is shared out by its columns, whose caches then hold the channels.
  constexpr int64_t kChannelUnit = 32;
  const int64_t rows = s.batch * height;
  const int64_t units = std::max<int64_t>(s.inputs / kChannelUnit, 1);
  const int64_t across = s.out_pixels() < s.inputs ? std::min(free_threads(), units) : 1;
  const bool looks_ahead = s.batch * s.height * s.width * s.inputs * size_of(s.type) > 4 << 20;
  for_ranges(across * rows, 1, [&](Range items) {
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t row = item % rows;
      const Range part = share(units, across, item / rows);
      simd::convolve_row({input + row / height * s.height * s.width * s.inputs, s.height, s.width,
                          s.inputs, s.kernel, s.stride, row % height * s.stride - s.padding,
                          -s.padding, width, part.begin * kChannelUnit,
                          part.end == units ? s.inputs : part.end * kChannelUnit, looks_ahead},
                         packed == nullptr ? own.data() : packed, row * width * s.inputs, epilogue);
    }
  });
}

void depthwise_weight_gradient(const ConvShape& s, Values upstream, Values input, float* gradient) {
  const Gather gather = forward_gather(s);
  const int64_t rows = band_rows(s);
  const Bands bands(gather, input, rows);
  const int64_t down = blocks_of(gather.height, rows);
  const int64_t parts = std::min<int64_t>(s.batch * down, 16);  // by shape, as it orders the sum
  const int64_t size = weight_count(s);
  const Scratch partial((parts + 1) * size);
  in_parallel(parts, [&](int64_t part) {
    const Scratch scratch(bands.scratch_floats());
    float* const sums = partial.data() + part * size;
    std::fill_n(sums, size, 0);
    const Range items = share(s.batch * down, parts, part);
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t y = item % down * rows;
      const simd::Band band = bands.at(item / down, y, scratch.data());
      const Values gradients = upstream + gather.target_offset(item / down, 0, 0);
      simd::correlate_band(
          band, {gradients, gather.height, gather.width, y, 0, band.height, band.width}, sums);
    }
  });
  float* const total = partial.data() + parts * size;
  add_up(partial.data(), parts, size, total);
  transpose(total, s.kernel * s.kernel, s.inputs, gradient);
}

}  // namespace

const ConvKernels kDepthwise{
    weight_count, order_by_tap, depthwise_forward,
    [](const ConvShape& s, Values upstream, float* weight, const Epilogue& epilogue) {
      run_gathers(s, backward_gathers(s), upstream, weight, nullptr, epilogue);
    },
    depthwise_weight_gradient};

}  // namespace trainer::cpu
