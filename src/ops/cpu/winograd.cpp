// Summing Winograd's products over the channels makes a matrix product at each of the 36 points.

#include "ops/simd/winograd.h"

#include "ops/cpu/conv.h"
#include "ops/simd/target.h"

namespace trainer::cpu {
namespace {

using simd::kPoints;
using simd::kTileSide;
using simd::Pixels;
using simd::Square;

// A thread's own run of tiles stays in its L2 cache, if the filters have few pairs of channels.
constexpr int64_t kOwnRunTiles = 24;
constexpr int64_t kMaxOwnPairs = int64_t{128} * 128;
constexpr int64_t kSharedRunTiles = 264;

// A matrix of floats for each point.
class Spectrum {
 public:
  static int64_t size_for(const Panels& layout) { return kPoints * stride_for(layout); }

  Spectrum(const Panels& layout, float* memory) : layout_(layout), stride_(stride_for(layout)) {
    layout_.words = memory;
  }

  Panels at(int64_t point) const {
    Panels panels = layout_;
    panels.words += point * stride_;
    return panels;
  }
  Values values_at(int64_t point) const { return {at(point).words}; }
  const Panels& layout() const { return layout_; }
  simd::SpectrumRow row(int64_t index) const {
    return {layout_.words + index * layout_.width, stride_, layout_.width,
            layout_.steps * layout_.width};
  }

 private:
  // An odd number of cache lines keeps the 36 from competing for the same sets.
  static int64_t stride_for(const Panels& layout) {
    return (blocks_of(layout.size(), 16) | 1) * 16;
  }

  Panels layout_;
  int64_t stride_;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): the memory must be there before the view of it
class ScratchSpectrum : private Scratch, public Spectrum {
 public:
  explicit ScratchSpectrum(const Panels& layout)
      : Scratch(size_for(layout)), Spectrum(layout, data()) {}
};

// One panel that holds whole rows.
Panels row_major(int64_t rows, int64_t columns) {
  return {nullptr, Packing(), rows, columns, round_up(columns, simd::target().lanes)};
}

class Tiling {
 public:
  explicit Tiling(const ConvShape& shape)
      : shape_(shape),
        down_(blocks_of(shape.height, kTileSide)),
        across_(blocks_of(shape.width, kTileSide)) {}

  int64_t tiles() const { return shape_.batch * down_ * across_; }

  void analyze(Square square, Range run, Values maps, const Spectrum& spectrum) const {
    const int64_t channels = spectrum.layout().columns;
    for_ranges(run.size(), 1, [&](Range part) {
      for (int64_t i = part.begin; i < part.end; ++i) {
        simd::analyze(square, maps, pixels(square, run.begin + i, channels), channels,
                      spectrum.row(i));
      }
    });
  }

  void synthesize(Range run, const Spectrum& spectrum, const Epilogue& epilogue) const {
    const int64_t channels = spectrum.layout().columns;
    for_ranges(run.size(), 1, [&](Range part) {
      for (int64_t i = part.begin; i < part.end; ++i) {
        simd::synthesize(Square::kTile, spectrum.row(i), channels,
                         pixels(Square::kTile, run.begin + i, channels), epilogue);
      }
    });
  }

 private:
  // A patch is a tile with a border.
  Pixels pixels(Square square, int64_t tile, int64_t channels) const {
    const auto side = static_cast<int64_t>(square);
    const int64_t top = tile / across_ % down_ * kTileSide - (side - kTileSide) / 2;
    const int64_t left = tile % across_ * kTileSide - (side - kTileSide) / 2;
    const int64_t sample = tile / (across_ * down_);
    Pixels starts;
    for (int64_t y = top, i = 0; y < top + side; ++y) {
      for (int64_t x = left; x < left + side; ++x) {
        const bool inside = y >= 0 && y < shape_.height && x >= 0 && x < shape_.width;
        starts[i++] =
            inside ? ((sample * shape_.height + y) * shape_.width + x) * channels : simd::kOutside;
      }
    }
    return starts;
  }

  const ConvShape& shape_;
  int64_t down_;
  int64_t across_;
};

Pixels taps_apart(int64_t stride, bool mirrored = false) {
  Pixels taps{};
  for (int64_t i = 0; i < 9; ++i) taps[mirrored ? 8 - i : i] = i * stride;
  return taps;
}

Panels forward_filters(const ConvShape& s) { return panels_for(Packing(), s.inputs, s.outputs); }

// The weight's rows are this matrix's columns, so some of them are transposed first.
void transform_forward_filters(const ConvShape& s, float* weight, float* packed) {
  constexpr int64_t kRows = 64;
  const Spectrum filters(forward_filters(s), packed);
  const int64_t width = filters.layout().width;
  const int64_t down = blocks_of(s.inputs, kRows);
  in_parallel(blocks_of(s.outputs, width) * down, [&](int64_t task) {
    const int64_t column = task / down * width;
    const Range rows = share(s.inputs, down, task % down, /*unit=*/16);
    const ScratchPanels taps(
        {nullptr, Packing(), 9 * rows.size(), std::min(width, s.outputs - column), width});
    for (int64_t tap = 0; tap < 9; ++tap) {
      simd::pack({{weight + (column * 9 + tap) * s.inputs + rows.begin}, 1, 9 * s.inputs},
                 rows.size(), *taps, tap * rows.size());
    }
    const Pixels starts = taps_apart(rows.size() * width);
    for (int64_t i = 0; i < rows.size(); ++i) {
      simd::SpectrumRow row = filters.row(rows.begin + i);
      row.data += column * s.inputs;
      simd::analyze(Square::kFilter, {(*taps).words + i * width}, starts, (*taps).columns, row);
    }
  });
}

// Each thread goes through runs of its own if there are enough, and else they share each run's
// three stages.
void convolve(const ConvShape& s, Values source, const Spectrum& filters,
              const Epilogue& epilogue) {
  const Tiling tiling(s);
  const int64_t inputs = filters.layout().steps;
  const int64_t outputs = filters.layout().columns;
  const int64_t own_runs = blocks_of(tiling.tiles(), kOwnRunTiles);
  const bool apart = own_runs >= 4 * free_threads() && inputs * outputs <= kMaxOwnPairs;
  const int64_t runs = apart ? own_runs : blocks_of(tiling.tiles(), kSharedRunTiles);
  const auto convolve_run = [&](int64_t index) {
    const Range run = share(tiling.tiles(), runs, index, simd::kTileRows);
    const ScratchSpectrum patches(row_major(run.size(), inputs));
    const ScratchSpectrum tiles(row_major(run.size(), outputs));
    const std::vector<Row> rows = rows_at(run.size(), patches.layout().width, tiles.layout().width);
    tiling.analyze(Square::kPatch, run, source, patches);
    const int64_t width = filters.layout().width;
    const int64_t across =
        std::min(blocks_of(inputs * outputs, 80 << 10), blocks_of(outputs, width));
    const auto columns_of = [&](int64_t task) {
      return share(outputs, across, task % across, width);
    };
    const auto filters_of = [&](int64_t task) {
      return filters.at(task / across).part(columns_of(task).begin, columns_of(task).size());
    };
    in_parallel(kPoints * across, [&](int64_t task) {
      simd::Prefetches later;
      if (task + 1 < kPoints * across)
        later.add({filters_of(task + 1).words}, filters_of(task + 1).size());
      const int64_t point = task / across;
      multiply_packed(patches.values_at(point), rows, inputs, filters_of(task),
                      {tiles.values_at(point) + columns_of(task).begin}, &later);
    });
    tiling.synthesize(run, tiles, epilogue);
  };
  if (apart) return in_parallel(runs, convolve_run);
  for (int64_t index = 0; index < runs; ++index) convolve_run(index);
}

int64_t forward_words(const ConvShape& s) { return Spectrum::size_for(forward_filters(s)); }

void winograd_forward(const ConvShape& s, Values input, float* weight, float* packed,
                      const Epilogue& epilogue) {
  const Scratch own(packed == nullptr ? forward_words(s) : 0);
  if (packed == nullptr) transform_forward_filters(s, weight, own.data());
  convolve(s, input, {forward_filters(s), packed == nullptr ? own.data() : packed}, epilogue);
}

// The same convolution with mirrored filters, from the outputs to the inputs.
void winograd_input_gradient(const ConvShape& s, Values upstream, float* weight,
                             const Epilogue& epilogue) {
  const ScratchSpectrum filters(panels_for(Packing(), s.outputs, s.inputs));
  const Pixels taps = taps_apart(s.inputs, /*mirrored=*/true);
  for_ranges(s.outputs, 1, [&](Range outputs) {
    for (int64_t i = outputs.begin; i < outputs.end; ++i)
      simd::analyze(Square::kFilter, {weight + i * 9 * s.inputs}, taps, s.inputs, filters.row(i));
  });
  convolve(s, upstream, filters, epilogue);
}

// Sums the spectrum of the filters' gradient over some tiles, a run at a time.
void sum_filters(const ConvShape& s, Values upstream, Values input, Range all, int64_t most_tiles,
                 const Spectrum& filters) {
  const Tiling tiling(s);
  const int64_t runs = blocks_of(all.size(), most_tiles);
  const int64_t steps = blocks_of(all.size(), runs) | 1;
  const ScratchSpectrum patches(panels_for(Packing(), steps, s.inputs));
  const ScratchSpectrum tiles({nullptr, Packing(), steps, s.outputs, simd::target().lanes});
  const std::vector<Row> rows = columns_as_rows(tiles.layout(), filters.layout().width);
  for (int64_t index = 0; index < runs; ++index) {
    const Range part = share(all.size(), runs, index);
    const Range run{all.begin + part.begin, all.begin + part.end};
    tiling.analyze(Square::kPatch, run, input, patches);
    tiling.analyze(Square::kTile, run, upstream, tiles);
    in_parallel(kPoints, [&](int64_t point) {
      const simd::Piece piece{0, run.size()};
      const Epilogue sum{.result = filters.values_at(point),
                         .addend = index > 0 ? filters.values_at(point) : Values()};
      simd::multiply_block({.left = tiles.values_at(point),
                            .rows = rows,
                            .pieces = {&piece, 1},
                            .right = patches.at(point),
                            .epilogue = &sum,
                            .left_step = tiles.layout().width});
    });
  }
}

void winograd_weight_gradient(const ConvShape& s, Values upstream, Values input, float* gradient) {
  const int64_t tiles = Tiling(s).tiles();
  const int64_t size = s.outputs * 9 * s.inputs;
  const Pixels taps = taps_apart(s.inputs);
  // The cuts depend on the shape alone, since they order the sum.
  const int64_t parts =
      s.inputs * s.outputs <= kMaxOwnPairs && tiles >= 512 ? std::min<int64_t>(tiles / 128, 16) : 1;
  const Scratch partial(parts > 1 ? parts * size : 0);
  in_parallel(parts, [&](int64_t part) {
    const ScratchSpectrum filters(row_major(s.outputs, s.inputs));
    sum_filters(s, upstream, input, share(tiles, parts, part),
                parts > 1 ? 2 * kOwnRunTiles : kSharedRunTiles, filters);
    float* const target = parts > 1 ? partial.data() + part * size : gradient;
    for_ranges(s.outputs, 1, [&](Range outputs) {
      for (int64_t i = outputs.begin; i < outputs.end; ++i)
        simd::synthesize(Square::kFilter, filters.row(i), s.inputs, taps,
                         {{target + i * 9 * s.inputs}});
    });
  });
  if (parts > 1) add_up(partial.data(), parts, size, gradient);
}

}  // namespace

const ConvKernels kWinograd{forward_words, transform_forward_filters, winograd_forward,
                            winograd_input_gradient, winograd_weight_gradient};

}  // namespace trainer::cpu
