#include "ops/small_map_conv.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/old/kernels.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto kChannelsLast = at::MemoryFormat::ChannelsLast;

int64_t output_side(int64_t input, int64_t kernel, const ConvGeometry& geometry) {
  return (input + 2 * geometry.padding - kernel) / geometry.stride + 1;
}

// In channels-last memory, neighbouring pixels of a row lie together. So one kernel row's share
// in one output pixel is a single product of matrices that need no copy.
struct Product {
  int64_t output_pixel;
  int64_t input_pixel;
  int64_t kernel_pixel;
  int64_t taps;
};

std::vector<Product> plan_products(const at::Tensor& input, const at::Tensor& weight,
                                   const ConvGeometry& geometry) {
  const int64_t height = input.size(2);
  const int64_t width = input.size(3);
  const int64_t rows = output_side(height, weight.size(2), geometry);
  const int64_t columns = output_side(width, weight.size(3), geometry);
  std::vector<Product> products;
  for (int64_t pixel = 0; pixel < rows * columns; ++pixel) {
    const int64_t top = pixel / columns * geometry.stride - geometry.padding;
    const int64_t left = pixel % columns * geometry.stride - geometry.padding;
    const int64_t x = std::max<int64_t>(left, 0);
    const int64_t taps = std::min(left + weight.size(3), width) - x;
    for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + weight.size(2), height); ++y) {
      if (taps > 0)
        products.push_back({pixel, y * width + x, (y - top) * weight.size(3) + x - left, taps});
    }
  }
  return products;
}

// `count` pixels of a channels-last tensor, as a matrix with a row per sample or filter.
at::Tensor pixels(const at::Tensor& tensor, int64_t first, int64_t count) {
  const int64_t channels = tensor.size(1);
  return tensor.as_strided({tensor.size(0), count * channels},
                           {channels * tensor.size(2) * tensor.size(3), 1},
                           tensor.storage_offset() + first * channels);
}

void add_product(const at::Tensor& sum, const at::Tensor& left, const at::Tensor& right) {
  if (!has_simd_products() || sum.scalar_type() != at::kFloat) {
    sum.addmm_(left, right);
    return;
  }
  const auto matrix = [](const at::Tensor& tensor) {
    return simd::Matrix{tensor.data_ptr<float>(), tensor.stride(0), tensor.stride(1)};
  };
  simd::multiply({sum.size(0), sum.size(1), left.size(1), matrix(left), matrix(right),
                  sum.data_ptr<float>(), sum.stride(0), /*accumulate=*/true});
}

struct SmallMapConv : torch::autograd::Function<SmallMapConv> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const ConvGeometry& geometry) {
    context->save_for_backward({input, weight});
    context->saved_data["stride"] = geometry.stride;
    context->saved_data["padding"] = geometry.padding;
    at::Tensor output = at::empty({input.size(0), weight.size(0),
                                   output_side(input.size(2), weight.size(2), geometry),
                                   output_side(input.size(3), weight.size(3), geometry)},
                                  input.options(), kChannelsLast)
                            .zero_();
    for (const Product& p : plan_products(input, weight, geometry)) {
      add_product(pixels(output, p.output_pixel, 1), pixels(input, p.input_pixel, p.taps),
                  pixels(weight, p.kernel_pixel, p.taps).t());
    }
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& input = saved[0];
    const at::Tensor& weight = saved[1];
    const ConvGeometry geometry{context->saved_data["stride"].toInt(),
                                context->saved_data["padding"].toInt()};
    const at::Tensor output_grad = gradients[0].contiguous(kChannelsLast);
    const at::Tensor input_grad =
        context->needs_input_grad(0) ? at::zeros_like(input) : at::Tensor();
    const at::Tensor weight_grad =
        context->needs_input_grad(1) ? at::zeros_like(weight) : at::Tensor();
    for (const Product& p : plan_products(input, weight, geometry)) {
      const at::Tensor grad = pixels(output_grad, p.output_pixel, 1);
      if (input_grad.defined()) {
        add_product(pixels(input_grad, p.input_pixel, p.taps), grad,
                    pixels(weight, p.kernel_pixel, p.taps));
      }
      if (weight_grad.defined()) {
        add_product(pixels(weight_grad, p.kernel_pixel, p.taps), grad.t(),
                    pixels(input, p.input_pixel, p.taps));
      }
    }
    return {input_grad, weight_grad, at::Tensor()};
  }
};

}  // namespace

at::Tensor small_map_conv2d(const at::Tensor& input, const at::Tensor& weight,
                            const ConvGeometry& geometry) {
  return SmallMapConv::apply(input.contiguous(kChannelsLast), weight.contiguous(kChannelsLast),
                             geometry);
}

}  // namespace trainer
