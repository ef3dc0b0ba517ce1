#pragma once

#include "ops/simd/values.h"
#include "trainer/ops/activation_kind.h"

// Single passes over maps of [rows][channels].
namespace trainer::simd {

struct Rows {
  int64_t count;
  int64_t channels;
};

/// Turns the gradient after an activation into that before it. Writes it to `result` and adds its
/// rows to `sums`, of which either may be null.
void undo_activation(Rows rows, Activation activation, Values unactivated, Values upstream,
                     Values result, float* sums);

/// Adds the rows of `input`, times those of `factors` unless that is null, to `sums`.
void add_rows(Rows rows, Values input, Values factors, float* sums);

/// result = input * scales + shifts, of which each is one row. `shifts` may be null.
void scale_rows(Rows rows, Values input, const float* scales, const float* shifts, Values result);
/// The same in place, for a map that is in the cache and whose channels are whole vectors.
void scale_cached_rows(Rows rows, const float* scales, Values map);

}  // namespace trainer::simd
