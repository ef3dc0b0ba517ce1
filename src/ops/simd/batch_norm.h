#pragma once

#include "ops/norm_kernel.h"
#include "ops/simd/values.h"

namespace trainer::simd {

/// One pass over the rows from `begin` to `end`, of maps of this type. kGradientSums may leave
/// values in the results, which kBackward then reads.
void normalize(norm::Pass pass, Type type, const norm::Problem& problem, int64_t begin,
               int64_t end);

}  // namespace trainer::simd
