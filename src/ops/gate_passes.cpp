#include "ops/gate_passes.h"

#include "ops/cpu/parallel.h"
#include "ops/cpu/scratch.h"
#include "ops/cpu_tensors.h"
#include "ops/fast_kernels.h"
#include "ops/gpu_tensors.h"
#include "ops/simd/rows.h"

namespace trainer {
namespace {

simd::Rows pixels_of(const at::Tensor& maps) { return {maps.size(2) * maps.size(3), maps.size(1)}; }

// The sums times `scale`. `factors` may be undefined.
at::Tensor sum_pixels_on_cpu(const at::Tensor& maps, const at::Tensor& factors, float scale) {
  const simd::Rows pixels = pixels_of(maps);
  // By shape, as it orders the sum.
  const int64_t parts = std::clamp<int64_t>(pixels.count / 24, 1, 8);
  const int64_t stride = simd::round_up(pixels.channels, simd::kLine);
  const cpu::Scratch partial(maps.size(0) * parts * stride);
  cpu::in_parallel(maps.size(0) * parts, [&](int64_t task) {
    const cpu::Range rows = cpu::share(pixels.count, parts, task % parts);
    const int64_t at = (task / parts * pixels.count + rows.begin) * pixels.channels;
    float* const own = partial.data() + task * stride;
    std::fill_n(own, pixels.channels, 0);
    simd::add_rows({rows.size(), pixels.channels}, values_of(maps) + at, values_of(factors) + at,
                   own);
  });
  at::Tensor sums = at::empty({maps.size(0), pixels.channels, 1, 1}, at::kFloat);
  for (int64_t sample = 0; sample < maps.size(0); ++sample) {
    float* const first = partial.data() + sample * parts * stride;
    simd::add_rows({parts - 1, stride}, {first + stride}, {}, first);
    std::transform(first, first + pixels.channels,
                   sums.data_ptr<float>() + sample * pixels.channels,
                   [scale](float sum) { return sum * scale; });
  }
  return sums;
}

at::Tensor scale_pixels_on_cpu(const at::Tensor& maps, const at::Tensor& gate,
                               const at::Tensor& spread) {
  const simd::Rows pixels = pixels_of(maps);
  const at::Tensor scales = gate.to(at::kFloat).contiguous();
  const at::Tensor shifts =
      spread.defined() ? (spread.to(at::kFloat) / pixels.count).contiguous() : spread;
  at::Tensor result = at::empty_like(maps);
  const int64_t parts = simd::blocks_of(cpu::free_threads(), maps.size(0));
  cpu::in_parallel(maps.size(0) * parts, [&](int64_t task) {
    const cpu::Range rows = cpu::share(pixels.count, parts, task % parts);
    const int64_t row = task / parts * pixels.channels;
    const int64_t at = row * pixels.count + rows.begin * pixels.channels;
    simd::scale_rows({rows.size(), pixels.channels}, values_of(maps) + at,
                     scales.data_ptr<float>() + row, (values_of(shifts) + row).as<float>(),
                     values_of(result) + at);
  });
  return result;
}

gpu::Tiling sample_tiling(const at::Tensor& maps) {
  return gpu::Tiling(pixels_of(maps).count, maps.size(1)).by_sample(maps.size(0));
}

float share_of_a_pixel(const at::Tensor& maps) {
  return 1 / static_cast<float>(pixels_of(maps).count);
}

at::Tensor sum_pixels_on_gpu(const at::Tensor& maps, const at::Tensor& factors, float scale) {
  const std::array operands{gpu::tileable(maps, kPixelMajor), gpu::tileable(factors, kPixelMajor)};
  const gpu::Tiling tiling = sample_tiling(maps);
  const at::Tensor parts = at::empty({tiling.samples, tiling.chunks, tiling.channels, 1, 1},
                                     maps.options().dtype(at::kFloat));
  gpu::with_type(maps.scalar_type(), [&]<class T>(T) {
    gpu::launch(gpu::SumPixels<T>{tiling, gpu::address_of<T>(operands[0]),
                                  gpu::address_of<T>(operands[1]), scale, gpu::address_of(parts)});
  });
  return tiling.chunks == 1 ? parts.squeeze(1) : parts.sum(1);
}

at::Tensor scale_pixels_on_gpu(const at::Tensor& maps, const at::Tensor& gate,
                               const at::Tensor& spread) {
  using gpu::address_of;
  const std::array operands{gpu::tileable(maps, kPixelMajor), gpu::tileable(gate),
                            gpu::tileable(spread)};
  at::Tensor result = at::empty_like(operands[0]);
  gpu::with_type(maps.scalar_type(), [&]<class T>(T) {
    gpu::launch(gpu::ScalePixels<T>{sample_tiling(maps), address_of<T>(operands[0]),
                                    address_of<T>(operands[1]), address_of<T>(operands[2]),
                                    share_of_a_pixel(maps), address_of<T>(result)});
  });
  return result;
}

}  // namespace

bool has_gate_passes(const at::Tensor& maps) {
  return gpu::suits_map_kernels(maps) ||
         (suits_simd_kernels(maps) && maps.dim() == 4 && maps.is_contiguous(kPixelMajor));
}

at::Tensor average_pixels(const at::Tensor& maps) {
  return (maps.is_cpu() ? sum_pixels_on_cpu : sum_pixels_on_gpu)(maps, {}, share_of_a_pixel(maps))
      .to(maps.dtype());
}

at::Tensor sum_products(const at::Tensor& maps, const at::Tensor& factors) {
  return (maps.is_cpu() ? sum_pixels_on_cpu : sum_pixels_on_gpu)(maps, factors, 1);
}

at::Tensor scale_pixels(const at::Tensor& maps, const at::Tensor& gate, const at::Tensor& spread) {
  return (maps.is_cpu() ? scale_pixels_on_cpu : scale_pixels_on_gpu)(maps, gate, spread);
}

}  // namespace trainer
