#include "ops/max_pool.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu/gather.h"
#include "ops/cpu_tensors.h"
#include "ops/fast_kernels.h"
#include "ops/gpu_tensors.h"
#include "ops/simd/pool.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

cpu::ConvShape pool_shape(simd::Type type, at::IntArrayRef sizes) {
  return {type, sizes[0], sizes[2], sizes[3], sizes[1], sizes[1], 3, 2, 1};
}

at::Tensor empty_pooled(const cpu::ConvShape& s, const at::Tensor& input) {
  return at::empty({s.batch, s.outputs, s.out_height(), s.out_width()}, input.options(),
                   kPixelMajor);
}

std::vector<simd::PoolTap> taps_of(const cpu::Gather& gather) {
  std::vector<simd::PoolTap> taps;
  taps.reserve(gather.taps.size());
  for (const cpu::Tap& tap : gather.taps)
    taps.push_back({gather.source.offset(0, tap.down, tap.right), static_cast<int32_t>(tap.index)});
  return taps;
}

// Pools a sample at a time, since the gathers of a stride share its cache lines.
void pool_gathers(void (*kernel)(const simd::PoolRows&), const std::vector<cpu::Gather>& gathers,
                  const at::Tensor& source, const at::Tensor& target, const at::Tensor& winners) {
  const int64_t batch = source.size(0);
  cpu::for_ranges(batch, 1, [&](cpu::Range samples) {
    std::vector<std::vector<simd::Row>> rows;
    std::vector<std::vector<simd::PoolTap>> taps;
    for (const cpu::Gather& gather : gathers) {
      const cpu::GatherRows points(gather, /*batch=*/1);
      points({0, points.count()}, rows.emplace_back(points.count()).data());
      taps.push_back(taps_of(gather));
    }
    for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
      const auto start = [&](const at::Tensor& maps) { return maps.numel() / batch * sample; };
      for (size_t i = 0; i < gathers.size(); ++i) {
        kernel({rows[i], taps[i], source.size(1), values_of(source) + start(source),
                values_of(target) + start(target), winners.data_ptr<uint8_t>() + start(winners)});
      }
    }
  });
}

// Needs no winners, and shares even one sample among the threads.
at::Tensor pool_for_inference(const at::Tensor& input) {
  const cpu::ConvShape s = pool_shape(type_of(input), input.sizes());
  at::Tensor output = empty_pooled(s, input);
  const cpu::Gather gather = cpu::forward_gather(s);
  const cpu::GatherRows points(gather, s.batch);
  const std::vector<simd::PoolTap> taps = taps_of(gather);
  cpu::for_ranges(points.count(), /*fewest=*/256, [&](cpu::Range range) {
    std::vector<simd::Row> rows(range.size());
    points(range, rows.data());
    simd::pool_maxima({rows, taps, s.inputs, values_of(input), values_of(output), nullptr});
  });
  return output;
}

struct MaxPool : torch::autograd::Function<MaxPool> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input) {
    const cpu::ConvShape s = pool_shape(type_of(input), input.sizes());
    at::Tensor output = empty_pooled(s, input);
    const at::Tensor winners = at::empty_like(output, at::kByte);
    pool_gathers(simd::pool_maxima, {cpu::forward_gather(s)}, input, output, winners);
    context->save_for_backward({winners});
    context->saved_data["sizes"] = input.sizes();
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const at::Tensor upstream = gradients[0].contiguous(kPixelMajor);
    const at::Tensor result =
        at::empty(context->saved_data["sizes"].toIntVector(), upstream.options(), kPixelMajor);
    pool_gathers(simd::route_to_winners,
                 cpu::backward_gathers(pool_shape(type_of(result), result.sizes())), upstream,
                 result, context->get_saved_variables()[0]);
    return {result};
  }
};

gpu::PixelGrid pixel_grid(const at::Tensor& maps) {
  const auto side = [&](int dimension) { return static_cast<int>(maps.size(dimension)); };
  return {side(0), side(2), side(3), side(1) / gpu::kWidth};
}

struct GpuMaxPool : torch::autograd::Function<GpuMaxPool> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input) {
    const gpu::PixelGrid outputs = pixel_grid(input).halved();
    at::Tensor output = at::empty({outputs.samples, input.size(1), outputs.height, outputs.width},
                                  input.options(), kPixelMajor);
    const at::Tensor winners =
        at::empty(output.numel() / gpu::kWidth, input.options().dtype<gpu::Winners>());
    gpu::with_type(input.scalar_type(), [&]<class T>(T) {
      gpu::launch(gpu::PoolMaxima<T>{pixel_grid(input), gpu::address_of<T>(input),
                                     gpu::address_of<T>(output),
                                     gpu::address_of<gpu::Winners>(winners)});
    });
    context->save_for_backward({winners});
    context->saved_data["sizes"] = input.sizes();
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const at::Tensor winners = context->get_saved_variables()[0];
    const at::Tensor upstream = gpu::tileable(gradients[0], kPixelMajor);
    const at::Tensor result =
        at::empty(context->saved_data["sizes"].toIntVector(), upstream.options(), kPixelMajor);
    gpu::with_type(result.scalar_type(), [&]<class T>(T) {
      gpu::launch(gpu::MaxPoolBackward<T>{pixel_grid(result), gpu::address_of<T>(upstream),
                                          gpu::address_of<T>(result),
                                          gpu::address_of<gpu::Winners>(winners)});
    });
    return {result};
  }
};

}  // namespace

at::Tensor max_pool_3x3_stride_2(const at::Tensor& input) {
  if (uses(FastPath::kMaxPool) && gpu::suits_map_kernels(input))
    return GpuMaxPool::apply(gpu::tileable(input, kPixelMajor));
  const bool fast = uses(FastPath::kMaxPool) && suits_simd_kernels(input) && input.dim() == 4 &&
                    input.is_contiguous(kPixelMajor);
  if (!fast) return at::max_pool2d(input, 3, 2, 1);
  return at::GradMode::is_enabled() ? MaxPool::apply(input) : pool_for_inference(input);
}

}  // namespace trainer
