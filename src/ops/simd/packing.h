#pragma once

#include "ops/simd/target.h"
#include "ops/simd/values.h"

namespace trainer::simd {

/// The rows of the tile of sums that the vector registers hold.
inline constexpr int64_t kTileRows = 6;
/// The most steps in a Piece that some rows lack, and on AMX in a whole Block.
inline constexpr int64_t kMaxPieceSteps = 512;

// AMX takes 16 steps at a time, for 2x2 tiles of 16x16 sums.
inline constexpr int64_t kAmxSide = 16;
inline constexpr int64_t kAmxPanelWidth = 2 * kAmxSide;

/// What multiplies two matrices, and so how their values are put into words.
///
/// AMX knows only bfloat16, but a float is exactly the sum of three such terms. Six of their nine
/// products give all that a float32 sum can hold, still faster than vectors would.
struct Packing {
  Type type = Type::kFloat;
  bool on_amx = false;

  static Packing usual(Type type) { return {type, type == Type::kBFloat16 && target().has_amx}; }

  int64_t per_word() const { return on_amx || type == Type::kBFloat16 ? 2 : 1; }
  /// How many terms each value is split into. The terms follow each other in the panels.
  int64_t terms() const { return on_amx && type == Type::kFloat ? 3 : 1; }
  int64_t steps_for(int64_t depth) const {
    return terms() * round_up(blocks_of(depth, per_word()), on_amx ? kAmxSide : 1);
  }
  /// The greatest depth that fits in kMaxPieceSteps.
  int64_t most_depth() const { return kMaxPieceSteps / terms() / kAmxSide * kAmxSide * per_word(); }
  /// The rows that are multiplied together.
  int64_t strip_rows() const { return on_amx ? 2 * kAmxSide : kTileRows; }
};

}  // namespace trainer::simd
