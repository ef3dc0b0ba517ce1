#include "ops/old/vector.h"

namespace trainer::simd {

void gate_gradients(int64_t samples, int64_t pixels, int64_t channels, const float* upstream,
                    const float* input, const float* gate, float* input_gradient,
                    float* gate_gradient) {
  in_parallel(samples, [&](int64_t sample) {
    const float* gates = gate + sample * channels;
    float* sums = gate_gradient + sample * channels;
    std::fill_n(sums, channels, 0);
    for (int64_t pixel = sample * pixels; pixel < (sample + 1) * pixels; ++pixel) {
      for (int64_t c = 0, at = pixel * channels; c < channels; c += kLanes, at += kLanes) {
        for (const float* map : {upstream, input, static_cast<const float*>(input_gradient)})
          fetch_ahead(map + at, kLanes);
        const Vector gradient = load(upstream + at);
        store(sums + c, load(sums + c) + gradient * load(input + at));
        store(input_gradient + at, gradient * load(gates + c));
      }
    }
  });
}

}  // namespace trainer::simd
