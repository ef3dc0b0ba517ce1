#include "ops/simd/winograd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, +-kP, +-kQ and infinity. These round several times less
// than the usual 1 and 2.
constexpr float kP = 0.625;
constexpr float kQ = 1.5;
constexpr float kPP = kP * kP;
constexpr float kQQ = kQ * kQ;
constexpr float kAtZero = 1 / (kPP * kQQ);
constexpr float kAtP = 1 / (2 * kPP * (kPP - kQQ));
constexpr float kAtQ = 1 / (2 * kQQ * (kQQ - kPP));

template <size_t kCount>
using Line = std::array<Vector, kCount>;

HWY_INLINE Vector plus(Vector sum, float factor, Vector value) {
  return hn::MulAdd(splat(factor), value, sum);
}

// Each pair of opposite points shares an even and an odd part.
HWY_INLINE Line<6> spread(const Line<6>& d) {  // B' d
  const auto end = [&](size_t i) {
    return plus(plus(d[i + 4], -kPP - kQQ, d[i + 2]), kPP * kQQ, d[i]);
  };
  const Line<2> p{plus(d[4], -kQQ, d[2]), plus(d[3], -kQQ, d[1])};
  const Line<2> q{plus(d[4], -kPP, d[2]), plus(d[3], -kPP, d[1])};
  return {end(0),
          plus(p[0], kP, p[1]),
          plus(p[0], -kP, p[1]),
          plus(q[0], kQ, q[1]),
          plus(q[0], -kQ, q[1]),
          end(1)};
}

HWY_INLINE Line<6> spread(const Line<4>& y) {  // A y
  const Line<2> p{plus(y[0], kPP, y[2]), plus(y[1], kPP, y[3])};
  const Line<2> q{plus(y[0], kQQ, y[2]), plus(y[1], kQQ, y[3])};
  return {y[0],
          plus(p[0], kP, p[1]),
          plus(p[0], -kP, p[1]),
          plus(q[0], kQ, q[1]),
          plus(q[0], -kQ, q[1]),
          y[3]};
}

HWY_INLINE Line<6> spread(const Line<3>& g) {  // G g
  const Vector p = plus(g[0], kPP, g[2]) * splat(kAtP);
  const Vector q = plus(g[0], kQQ, g[2]) * splat(kAtQ);
  return {g[0] * splat(kAtZero),    plus(p, kAtP * kP, g[1]),  plus(p, -kAtP * kP, g[1]),
          plus(q, kAtQ * kQ, g[1]), plus(q, -kAtQ * kQ, g[1]), g[2]};
}

template <size_t kSide>
HWY_INLINE Line<kSide> gather(const Line<6>& m) {
  const Line<2> p{m[1] + m[2], m[1] - m[2]};
  const Line<2> q{m[3] + m[4], m[3] - m[4]};
  if constexpr (kSide == kTileSide) {  // A' m
    return {m[0] + p[0] + q[0], plus(p[1] * splat(kP), kQ, q[1]),
            plus(p[0] * splat(kPP), kQQ, q[0]), plus(plus(m[5], kP * kPP, p[1]), kQ * kQQ, q[1])};
  } else {  // G' m
    return {plus(plus(m[0] * splat(kAtZero), kAtP, p[0]), kAtQ, q[0]),
            plus(p[1] * splat(kAtP * kP), kAtQ * kQ, q[1]),
            plus(plus(m[5], kAtP * kPP, p[0]), kAtQ * kQQ, q[0])};
  }
}

template <size_t kSide, class T>
void analyze_as(const T* maps, const Pixels& pixels, int64_t channels, SpectrumRow spectrum) {
  float* panel = spectrum.data;
  for (int64_t c = 0, within = 0; c < channels; c += kLanes, within += kLanes) {
    if (within == spectrum.width) {
      within = 0;
      panel += spectrum.panel_stride;
    }
    std::array<Line<6>, kSide> columns;
    HWY_UNROLL(6)
    for (size_t x = 0; x < kSide; ++x) {
      Line<kSide> column;
      HWY_UNROLL(6)
      for (size_t y = 0; y < kSide; ++y) {
        const int64_t start = pixels[y * kSide + x];
        column[y] = start == kOutside ? zero() : load(maps + start + c, channels - c);
        // The next tile's share of these rows.
        if (kSide > 3 && x + kTileSide >= kSide)
          hwy::Prefetch(maps + start + c + kTileSide * channels);
      }
      columns[x] = spread(column);
    }
    float* target = panel + within;
    HWY_UNROLL(6)
    for (size_t y = 0; y < kPatchSide; ++y) {
      Line<kSide> row;
      for (size_t x = 0; x < kSide; ++x) row[x] = columns[x][y];
      for (const Vector point : spread(row)) {
        store(point, target);
        target += spectrum.point_stride;
      }
    }
  }
}

template <size_t kSide, Activation kKind>
void synthesize_as(SpectrumRow spectrum, int64_t channels, const Pixels& pixels,
                   Epilogue epilogue) {
  for (int64_t c = 0; c < channels; c += kLanes) {
    const float* source = spectrum.data + c;
    std::array<Line<kSide>, kPatchSide> rows;
    HWY_UNROLL(6)
    for (Line<kSide>& row : rows) {
      Line<6> points;
      for (Vector& point : points) {
        point = load(source);
        hwy::Prefetch(source + 4 * kLanes);
        source += spectrum.point_stride;
      }
      row = gather<kSide>(points);
    }
    for (size_t x = 0; x < kSide; ++x) {
      Line<6> points;
      for (size_t y = 0; y < kPatchSide; ++y) points[y] = rows[y][x];
      const Line<kSide> column = gather<kSide>(points);
      HWY_UNROLL(4)
      for (size_t y = 0; y < kSide; ++y) {
        const int64_t start = pixels[y * kSide + x];
        if (start == kOutside) continue;
        hwy::Prefetch((epilogue.result + (start + c + kTileSide * channels)).template as<char>());
        finish<kKind>(epilogue, column[y], start, c, channels - c);
      }
    }
  }
}

void analyze(Square square, Values maps, const Pixels& pixels, int64_t channels,
             const SpectrumRow& spectrum) {
  if (square == Square::kFilter) return analyze_as<3>(maps.as<float>(), pixels, channels, spectrum);
  with_type(maps.type, [&]<class T>(T) {
    if (square == Square::kTile)
      return analyze_as<kTileSide>(maps.as<T>(), pixels, channels, spectrum);
    analyze_as<kPatchSide>(maps.as<T>(), pixels, channels, spectrum);
  });
}

void synthesize(Square square, const SpectrumRow& spectrum, int64_t channels, const Pixels& pixels,
                const Epilogue& epilogue) {
  if (square == Square::kFilter)
    return synthesize_as<3, Activation::kNone>(spectrum, channels, pixels, epilogue);
  with_activation(epilogue.activation, [&](auto kind) {
    synthesize_as<kTileSide, kind()>(spectrum, channels, pixels, epilogue);
  });
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(analyze);
void analyze(Square square, Values maps, const Pixels& pixels, int64_t channels,
             const SpectrumRow& spectrum) {
  HWY_DYNAMIC_DISPATCH(analyze)(square, maps, pixels, channels, spectrum);
}

HWY_EXPORT(synthesize);
void synthesize(Square square, const SpectrumRow& spectrum, int64_t channels, const Pixels& pixels,
                const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(synthesize)(square, spectrum, channels, pixels, epilogue);
}

}  // namespace trainer::simd
#endif
