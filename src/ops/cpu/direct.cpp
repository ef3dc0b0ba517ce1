// Convolution as a matrix product with a row for each pixel and a segment for each tap.

#include "ops/cpu/direct.h"

namespace trainer::cpu {
namespace {

Factor forward_factor(const ConvShape& s, float* weight) {
  return {{{weight}, 1, filter_size(s)},
          packing_of(s),
          group_outputs(s),
          group_inputs(s) * s.taps_per_run(),
          segments_of(s, forward_gather(s, s.taps_per_run())),
          s.groups,
          group_outputs(s) * filter_size(s)};
}

void direct_forward(const ConvShape& s, Values input, float* weight, float* packed,
                    const Epilogue& epilogue) {
  const Gather gather = forward_gather(s, s.taps_per_run());
  const GatherRows rows(gather, s.batch);
  multiply({input, rows.count(), std::cref(rows), forward_factor(s, weight), epilogue, packed});
}

void direct_input_gradient(const ConvShape& s, Values upstream, float* weight,
                           const Epilogue& epilogue) {
  for (const Gather& gather : backward_gathers(s)) {
    const GatherRows rows(gather, s.batch);
    const Factor factor{{{weight}, filter_size(s)},
                        packing_of(s),
                        group_inputs(s),
                        group_outputs(s),
                        segments_of(s, gather),
                        s.groups,
                        group_outputs(s) * filter_size(s)};
    multiply({upstream, rows.count(), std::cref(rows), factor, epilogue});
  }
}

}  // namespace

const ConvKernels kDirect{
    [](const ConvShape& s) { return forward_factor(s, nullptr).packed_words(); },
    [](const ConvShape& s, float* weight, float* packed) {
      forward_factor(s, weight).pack(packed);
    },
    direct_forward, direct_input_gradient, direct_weight_gradient};

}  // namespace trainer::cpu
