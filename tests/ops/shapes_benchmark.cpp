// Times our convolutions and linear layers beside oneDNN's, shape by shape, for tuning the rule in
// ops/conv_method.cpp. It checks nothing. Usage: trainer_shapes float32|bfloat16

#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include <chrono>

#include "device/cpu_allocator.h"
#include "device/device.h"
#include "ops/fast_kernels.h"
#include "ops/fused_conv.h"
#include "ops/simd/target.h"

namespace trainer {
namespace {

struct Shape {
  int64_t side;
  int64_t inputs;
  int64_t outputs;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t groups = 1;
};

constexpr int64_t kBatch = 16;

// From resnet50, resnext50, efficientnet_b0 and ViT, whose linear layers are 1x1 convolutions here:
// at::linear would go to MKL.
constexpr auto kShapes = std::to_array<Shape>({
    {224, 3, 64, 7, 2},        {56, 64, 64, 3},      {56, 64, 256},           {56, 256, 64},
    {56, 128, 128, 3, 2},      {28, 128, 128, 3},    {28, 512, 1024, 1, 2},   {14, 256, 256, 3},
    {14, 1024, 256},           {14, 512, 512, 3, 2}, {7, 512, 512, 3},        {7, 512, 2048},
    {28, 256, 256, 3, 1, 32},  {112, 16, 96},        {112, 96, 96, 3, 2, 96}, {56, 144, 24},
    {14, 672, 672, 5, 1, 672}, {14, 192, 576},       {14, 768, 192},          {14, 384, 1536},
    {14, 3072, 768},
});

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void compare(const Shape& s, at::ScalarType type) {
  const auto drawn = [](at::IntArrayRef sizes, at::ScalarType as) {
    return at::randn(sizes).to(as).contiguous(at::MemoryFormat::ChannelsLast);
  };
  const at::Tensor input = drawn({kBatch, s.inputs, s.side, s.side}, type);
  const at::Tensor weight = drawn({s.outputs, s.inputs / s.groups, s.kernel, s.kernel}, at::kFloat);
  torch::autograd::variable_list trained{weight.requires_grad_()};
  if (s.inputs > 3) trained.push_back(input.requires_grad_());
  // The least times of forward and backward, for each side in turn, so that drift hits both.
  std::array<std::array<double, 2>, 2> least{{{INFINITY, INFINITY}, {INFINITY, INFINITY}}};
  for (size_t turn = 0; turn < 10; ++turn) {
    const auto method = turn % 2 == 0 ? std::nullopt : std::optional(ConvMethod::kLibTorch);
    auto& [forward, backward] = least.at(turn % 2);
    at::Tensor output;
    forward = std::min(forward, seconds_of([&] {
                         const Autocast autocast(
                             at::kCPU, type == at::kFloat ? std::nullopt : std::optional(type));
                         output =
                             conv2d(input, weight, {}, {s.stride, s.kernel / 2, s.groups}, method);
                       }));
    backward = std::min(
        backward, seconds_of([&] { torch::autograd::grad({output}, trained, {output.detach()}); }));
  }
  fmt::print("{:>4} {:>6} {:>7} {:>6} {:>6} {:>6} {:>7.2f} {:>8.2f}\n", s.side, s.inputs, s.outputs,
             s.kernel, s.stride, s.groups, least[1][0] / least[0][0], least[1][1] / least[0][1]);
}

}  // namespace
}  // namespace trainer

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const std::string_view type = count == 2 ? arguments[1] : "";
  if (type != "float32" && type != "bfloat16") {
    fmt::print(stderr, "usage: trainer_shapes float32|bfloat16\n");
    return 2;
  }
  if (!trainer::has_simd_kernels()) {
    fmt::print(stderr, "this processor has no AVX2\n");
    return 1;
  }
  trainer::install_cpu_allocator();
  fmt::print("Times as fast as oneDNN, in {} on {}\n", type, trainer::simd::target().name);
  fmt::print("side inputs outputs kernel stride groups forward backward\n");
  for (const auto& shape : trainer::kShapes)
    trainer::compare(shape, type == "float32" ? at::kFloat : at::kBFloat16);
}
