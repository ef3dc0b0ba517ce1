// The left matrix of a product on AMX, as tiles of 16 rows of 16 words.
#if defined(TRAINER_SIMD_AMX_LEFT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINER_SIMD_AMX_LEFT_INL_H
#undef TRAINER_SIMD_AMX_LEFT_INL_H
#else
#define TRAINER_SIMD_AMX_LEFT_INL_H
#endif

#include <utility>

#include "ops/simd/product.h"
#include "ops/simd/transpose-inl.h"

#if HWY_TARGET == HWY_AVX3_ZEN4
HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {

inline constexpr int64_t kSide = kAmxSide;
inline constexpr int64_t kStripRows = 2 * kSide;
inline constexpr hn::Repartition<BFloat16, Floats> kPairs;

/// Up to 32 rows. Those of bfloat16s that are evenly spaced are read in place, and others copied.
class LeftStrip {
 public:
  struct Tile {
    const void* start;
    int64_t stride_bytes;
  };
  struct Step {
    /// The tiles of the upper and the lower half of the rows.
    std::array<Tile, 2> tiles;
    /// Where the rows that they multiply begin in a panel.
    int64_t right;
  };

  void gather(const Block& block, std::span<const Row> rows) {
    uint64_t pieces = 0;
    for (const Row& row : rows) pieces |= row.pieces;
    const size_t upper = std::min<size_t>(rows.size(), kSide);
    const std::array both{half_of(rows.first(upper)), half_of(rows.subspan(upper))};
    const std::span halves(both.data(), rows.size() > upper ? 2 : 1);
    count_ = 0;
    copies_ = 0;
    int64_t step = block.first_step;
    for (const Piece& piece : block.pieces) {
      if ((pieces & piece.bit) != 0) add_piece(block, halves, piece, step);
      step += block.right.packing.steps_for(piece.depth);
    }
  }

  std::span<const Step> steps() const { return {steps_.data(), count_}; }

 private:
  static constexpr int64_t kTileWords = kSide * kSide;
  static constexpr int64_t kTileDepth = 2 * kSide;
  // The (left, right) terms to multiply. Pairs with the same right term follow each other.
  static constexpr std::array<std::pair<int, int>, 6> kTermPairs{
      {{0, 0}, {1, 0}, {2, 0}, {0, 1}, {1, 1}, {0, 2}}};

  struct Half {
    std::span<const Row> rows;
    /// The pieces that all 16 rows have, if they are evenly spaced.
    uint64_t in_place;
    int64_t spacing;
  };

  static Half half_of(std::span<const Row> rows) {
    if (rows.size() < kSide) return {rows, 0, 0};
    Half half{rows, rows[0].pieces, rows[1].left - rows[0].left};
    for (int64_t i = 1; i < kSide; ++i)
      half.in_place &= rows[i].left - rows[i - 1].left == half.spacing ? rows[i].pieces : 0;
    return half;
  }

  void add_piece(const Block& block, std::span<const Half> halves, const Piece& piece,
                 int64_t first_step) {
    const int64_t terms = block.right.packing.terms();
    const int64_t term_steps = block.right.packing.steps_for(piece.depth) / terms;
    for (int64_t step = 0; step < term_steps; step += kSide) {
      std::array<std::array<Tile, 2>, 3> tiles{};
      for (size_t i = 0; i < halves.size(); ++i) {
        if (block.left_step != 1) {
          for (int64_t term = 0; term < terms; ++term)
            tiles[term][i] = transposed(block, halves[i], term * term_steps + step);
        } else if (terms == 1) {
          tiles[0][i] = plain(block, halves[i], piece, 2 * step);
        } else {
          const float* const split = in_terms(block, halves[i], piece, 2 * step);
          for (int64_t term = 0; term < terms; ++term)
            tiles[term][i] = {split + term * kTileWords, kLine};
        }
      }
      for (const auto& [left, right] :
           std::span(kTermPairs).first(terms == 1 ? 1 : kTermPairs.size()))
        steps_[count_++] = {tiles[left], (first_step + right * term_steps + step) * kAmxPanelWidth};
    }
  }

  float* room_for(int64_t tiles) {
    return &words_[kTileWords * std::exchange(copies_, copies_ + tiles)];
  }

  HWY_INLINE Tile plain(const Block& block, const Half& half, Piece piece, int64_t k) {
    const BFloat16* const left = block.left.as<BFloat16>() + piece.offset + k;
    if ((half.in_place & piece.bit) != 0 && k + kTileDepth <= piece.depth)
      return {left + half.rows[0].left, half.spacing * size_of(Type::kBFloat16)};
    const auto inside = hn::FirstN(kPairs, std::min(piece.depth - k, kTileDepth));
    float* const copy = room_for(1);
    float* target = copy;
    for (const Row& row : half.rows) {
      const bool has = (row.pieces & piece.bit) != 0;
      store(has ? hn::BitCast(kFloats, hn::MaskedLoad(inside, kPairs, left + row.left)) : zero(),
            target);
      target += kSide;
    }
    return {copy, kLine};
  }

  HWY_INLINE const float* in_terms(const Block& block, const Half& half, Piece piece, int64_t k) {
    const float* const left = block.left.as<float>() + piece.offset + k;
    const int64_t count = piece.depth - k;
    float* const copies = room_for(3);
    float* target = copies;
    for (const Row& row : half.rows) {
      const bool has = (row.pieces & piece.bit) != 0;
      const Vector lower = has ? load(left + row.left, count) : zero();
      const Vector upper =
          has && count > kLanes ? load(left + row.left + kLanes, count - kLanes) : zero();
      HWY_UNROLL(3)
      for (int64_t term = 0; term < 3; ++term) {
        const auto pairs = hn::OrderedDemote2To(kPairs, term_of(lower, term), term_of(upper, term));
        store(hn::BitCast(kFloats, pairs), target + term * kTileWords);
      }
      target += kSide;
    }
    return copies;
  }

  // Builds a tile by transposing panels, in which the 16 rows lie side by side.
  HWY_INLINE Tile transposed(const Block& block, const Half& half, int64_t step) {
    const float* const source =
        (block.left + half.rows[0].left).as<float>() + step * block.left_step;
    VectorSquare square;
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide; ++i) square[i] = load(source + i * block.left_step);
    transpose(square);
    float* const copy = room_for(1);
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide; ++i) store(square[i], copy + i * kSide);
    return {copy, kLine};
  }

  alignas(kLine) std::array<float, kStripRows * kMaxPieceSteps> words_;
  /// Three terms make six steps.
  std::array<Step, 2 * kMaxPieceSteps / kSide> steps_;
  size_t count_ = 0;
  int64_t copies_ = 0;
};

}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
