// Winograd's F(4x4, 3x3), after Lavin and Gray: a tile of 4x4 outputs takes 36 multiplications
// for each pair of channels instead of 144. With d a 6x6 patch and g a filter, the tile is
// A' [(G g G') * (B' d B)] A, and summing over channels makes 36 matrix products of it.

#include "ops/old/vector.h"

namespace trainer::simd {
namespace {

constexpr int64_t kTile = 4;
constexpr int64_t kPatch = 6;
constexpr int64_t kPoints = kPatch * kPatch;

template <class T, size_t kRows, size_t kColumns = kRows>
using Grid = std::array<std::array<T, kColumns>, kRows>;

// The polynomials are evaluated at 0, +-kP, +-kQ and infinity. These round several times less
// than the usual 1 and 2.
constexpr float kP = 0.625;
constexpr float kQ = 1.5;
constexpr float kPP = kP * kP;
constexpr float kQQ = kQ * kQ;
constexpr float kAtP = 1 / (2 * kPP * (kPP - kQQ));
constexpr float kAtQ = 1 / (2 * kQQ * (kQQ - kPP));

constexpr Grid<float, kPatch> kOfPatch{{{kPP * kQQ, 0, -kPP - kQQ, 0, 1, 0},
                                        {0, -kP* kQQ, -kQQ, kP, 1, 0},
                                        {0, kP* kQQ, -kQQ, -kP, 1, 0},
                                        {0, -kQ* kPP, -kPP, kQ, 1, 0},
                                        {0, kQ* kPP, -kPP, -kQ, 1, 0},
                                        {0, kPP* kQQ, 0, -kPP - kQQ, 0, 1}}};
constexpr Grid<float, kPatch, 3> kOfFilter{{{1 / (kPP * kQQ), 0, 0},
                                            {kAtP, kAtP* kP, kAtP* kPP},
                                            {kAtP, -kAtP* kP, kAtP* kPP},
                                            {kAtQ, kAtQ* kQ, kAtQ* kQQ},
                                            {kAtQ, -kAtQ* kQ, kAtQ* kQQ},
                                            {0, 0, 1}}};
constexpr Grid<float, kTile, kPatch> kToTile{{{1, 1, 1, 1, 1, 0},
                                              {0, kP, -kP, kQ, -kQ, 0},
                                              {0, kPP, kPP, kQQ, kQQ, 0},
                                              {0, kP* kPP, -kP* kPP, kQ* kQQ, -kQ* kQQ, 1}}};

template <size_t kRows, size_t kColumns>
constexpr Grid<float, kColumns, kRows> transposed(const Grid<float, kRows, kColumns>& grid) {
  Grid<float, kColumns, kRows> result{};
  for (size_t i = 0; i < kRows * kColumns; ++i)
    result[i % kColumns][i / kColumns] = grid[i / kColumns][i % kColumns];
  return result;
}
// The weights' gradient takes the same steps backwards.
constexpr auto kOfTile = transposed(kToTile);
constexpr auto kToFilter = transposed(kOfFilter);

// M x. Unrolled, the zeros of M cost nothing.
template <const auto& kM, class Read, class Write>
[[gnu::always_inline]] inline void transform_line(const Read& read, const Write& write) {
  std::array<Vector, kM[0].size()> values;
#pragma GCC unroll 6
  for (size_t j = 0; j < values.size(); ++j) values[j] = read(j);
#pragma GCC unroll 6
  for (size_t i = 0; i < kM.size(); ++i) {
    Vector sum = -Vector{};
#pragma GCC unroll 6
    for (size_t j = 0; j < values.size(); ++j) {
      if (kM[i][j] != 0) sum += kM[i][j] * values[j];
    }
    write(i, sum);
  }
}

// M X M' for each channel, where from[i * side + j] points to the channels of X[i][j].
template <const auto& kM>
void transform(int64_t channels, const float* const* from, float* const* to) {
  constexpr size_t kIn = kM[0].size();
  constexpr size_t kOut = kM.size();
  for (int64_t c = 0; c < channels; c += kLanes) {
    Grid<Vector, kOut, kIn> half;
    for (size_t j = 0; j < kIn; ++j) {
      transform_line<kM>([&](size_t i) { return load(from[i * kIn + j] + c); },
                         [&](size_t i, Vector value) { half[i][j] = value; });
    }
    for (size_t i = 0; i < kOut; ++i) {
      transform_line<kM>([&](size_t j) { return half[i][j]; },
                         [&](size_t j, Vector value) { store(to[i * kOut + j] + c, value); });
    }
  }
}

// A matrix [rows, channels] for each of the 36 points.
class Spectrum {
 public:
  // The extra line keeps the 36 from competing for the same sets of the cache.
  Spectrum(int64_t rows, int64_t channels)
      : channels_(channels), step_(rows * channels + 16), memory_(kPoints * step_) {}

  int64_t channels() const { return channels_; }
  float* data(int64_t point) const { return memory_.data() + point * step_; }
  Matrix matrix(int64_t point) const { return {data(point), channels_}; }
  std::array<float*, kPoints> row(int64_t index) const {
    std::array<float*, kPoints> pointers;
    for (int64_t point = 0; point < kPoints; ++point)
      pointers[point] = data(point) + index * channels_;
    return pointers;
  }

 private:
  int64_t channels_;
  int64_t step_;
  Scratch memory_;
};

// The tiles of a batch, in runs whose spectra fit the cache.
class Tiling {
 public:
  explicit Tiling(const ConvShape& shape)
      : shape_(shape),
        down_(blocks_of(shape.height, kTile)),
        across_(blocks_of(shape.width, kTile)),
        tiles_(shape.batch * down_ * across_),
        runs_(blocks_of(tiles_, 256)) {}

  int64_t runs() const { return runs_; }
  int64_t longest_run() const { return blocks_of(tiles_, runs_); }
  Share run(int64_t index) const { return {tiles_, runs_, index}; }

  /// The pixels of a tile, with a border if kSide is kPatch. `outside` stands for padding.
  template <int64_t kSide, class T>
  std::array<T*, kSide * kSide> pixels(int64_t tile, T* maps, int64_t channels, T* outside) const {
    const int64_t top = tile / across_ % down_ * kTile - (kSide - kTile) / 2;
    const int64_t left = tile % across_ * kTile - (kSide - kTile) / 2;
    T* image = maps + tile / (across_ * down_) * shape_.height * shape_.width * channels;
    std::array<T*, kSide * kSide> pointers;
    for (int64_t y = top, i = 0; y < top + kSide; ++y) {
      for (int64_t x = left; x < left + kSide; ++x) {
        const bool inside = y >= 0 && y < shape_.height && x >= 0 && x < shape_.width;
        pointers[i++] = inside ? image + (y * shape_.width + x) * channels : outside;
      }
    }
    return pointers;
  }

  template <const auto& kM>
  void analyze(const Share& run, const float* maps, const Spectrum& spectrum) const {
    const int64_t channels = spectrum.channels();
    const Scratch zeros(channels);
    std::fill_n(zeros.data(), channels, 0);
    for_each_item(run.size(), [&](int64_t i) {
      const auto from =
          pixels<kM[0].size(), const float>(run.begin + i, maps, channels, zeros.data());
      transform<kM>(channels, from.data(), spectrum.row(i).data());
    });
  }

  void synthesize(const Share& run, const Spectrum& spectrum, float* maps) const {
    const int64_t channels = spectrum.channels();
    const Scratch ignored(channels * omp_get_max_threads());
    for_each_item(run.size(), [&](int64_t i) {
      const auto to = pixels<kTile>(run.begin + i, maps, channels,
                                    ignored.data() + channels * omp_get_thread_num());
      transform<kToTile>(channels, spectrum.row(i).data(), to.data());
    });
  }

 private:
  ConvShape shape_;
  int64_t down_;
  int64_t across_;
  int64_t tiles_;
  int64_t runs_;
};

template <class T>
std::array<T*, 9> taps_of(const ConvShape& s, T* weight, int64_t filter, bool mirrored) {
  std::array<T*, 9> taps;
  for (int64_t i = 0; i < 9; ++i) taps[mirrored ? 8 - i : i] = weight + (filter * 9 + i) * s.inputs;
  return taps;
}

// Backwards, it is the same convolution with mirrored filters, from the outputs to the inputs.
void convolve(const ConvShape& s, bool backwards, const float* source, const float* weight,
              const float* bias, float* target) {
  const Spectrum filters(s.outputs, s.inputs);
  for_each_item(s.outputs, [&](int64_t i) {
    transform<kOfFilter>(s.inputs, taps_of(s, weight, i, backwards).data(), filters.row(i).data());
  });
  const Tiling tiling(s);
  const Spectrum patches(tiling.longest_run(), backwards ? s.outputs : s.inputs);
  const Spectrum tiles(tiling.longest_run(), backwards ? s.inputs : s.outputs);
  for (int64_t index = 0; index < tiling.runs(); ++index) {
    const Share run = tiling.run(index);
    tiling.analyze<kOfPatch>(run, source, patches);
    in_parallel(kPoints, [&](int64_t point) {
      multiply_on_this_thread(
          {run.size(), tiles.channels(), patches.channels(), patches.matrix(point),
           backwards ? filters.matrix(point) : filters.matrix(point).transposed(),
           tiles.data(point), tiles.channels()});
    });
    tiling.synthesize(run, tiles, target);
  }
  for_each_item(bias != nullptr ? s.batch * s.height * s.width : 0, [&](int64_t pixel) {
    for (int64_t c = 0; c < s.outputs; ++c) target[pixel * s.outputs + c] += bias[c];
  });
}

void winograd_weight_gradient(const ConvShape& s, const float* upstream, const float* input,
                              float* gradient) {
  const Tiling tiling(s);
  const Spectrum filters(s.outputs, s.inputs);
  const Spectrum patches(tiling.longest_run(), s.inputs);
  const Spectrum tiles(tiling.longest_run(), s.outputs);
  for (int64_t index = 0; index < tiling.runs(); ++index) {
    const Share run = tiling.run(index);
    tiling.analyze<kOfPatch>(run, input, patches);
    tiling.analyze<kOfTile>(run, upstream, tiles);
    in_parallel(kPoints, [&](int64_t point) {
      multiply_on_this_thread({s.outputs, s.inputs, run.size(), tiles.matrix(point).transposed(),
                               patches.matrix(point), filters.data(point), s.inputs,
                               /*accumulate=*/index > 0});
    });
  }
  for_each_item(s.outputs, [&](int64_t i) {
    transform<kToFilter>(s.inputs, filters.row(i).data(), taps_of(s, gradient, i, false).data());
  });
}

}  // namespace

const ConvKernels kWinograd{
    [](const ConvShape& s, const float* input, const float* weight, const float* bias,
       float* output) { convolve(s, /*backwards=*/false, input, weight, bias, output); },
    [](const ConvShape& s, const float* upstream, const float* weight, float* gradient) {
      convolve(s, /*backwards=*/true, upstream, weight, nullptr, gradient);
    },
    winograd_weight_gradient};

}  // namespace trainer::simd
