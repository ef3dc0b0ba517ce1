#include "onnx/quantizer.h"

#include "onnx/session.h"
#include "support/support.h"

namespace trainer::test {
namespace {

using onnx::Value;

// The root mean square error of each output channel in int8, as a share of that channel's spread.
at::Tensor int8_noise(const at::Tensor& inputs, const std::function<Value(const Value&)>& build) {
  onnx::Graph graph;
  const Value images =
      graph.input("images", at::kFloat, {"batch", inputs.size(1), inputs.size(2), inputs.size(3)});
  const Value result = build(images);
  const auto run = [&] {
    return onnx::Session::of_bytes(graph.part(images, {result}), 1).run(inputs).at(result.name);
  };
  const at::Tensor exact = run();
  const onnx::Quantizer quantizer(graph, images, result, inputs);
  quantizer.apply(graph, {quantizer.layers().begin(), quantizer.layers().end()});
  return ((run() - exact).square().mean({0, 2, 3}) / exact.var({0, 2, 3})).sqrt();
}

Value convolved(const Value& x, const at::Tensor& weight, int64_t groups = 1) {
  return onnx::node("Conv", {x, x.graph->constant(weight)}, {{"group", groups}});
}

class Quantizing : public testing::Test {
 protected:
  void SetUp() override {
    if (!onnx::can_run()) GTEST_SKIP() << "no ONNX Runtime";
    at::manual_seed(0);
  }
};

TEST_F(Quantizing, TheBiasMakesUpForRoundedWeightsOnInputsThatAreNotCentred) {
  for (const int64_t groups : {1, 4}) {
    at::Tensor weight = at::randn({16, 64 / groups, 3, 3});
    weight -= weight.mean({1, 2, 3}, /*keepdim=*/true);
    const at::Tensor noise = int8_noise(at::randn({8, 64, 12, 12}) + 12, [&](const Value& x) {
      return convolved(x, weight, groups);
    });
    EXPECT_LT(noise.max().item<double>(), 0.04);
  }
}

TEST_F(Quantizing, ADepthwiseLayerKeepsItsFaintChannels) {
  const at::Tensor sizes = at::logspace(0, 1.6, 16).view({-1, 1, 1});
  const at::Tensor noise = int8_noise(at::randn({8, 16, 12, 12}) * sizes, [&](const Value& x) {
    return convolved(x, at::randn({16, 1, 3, 3}) / sizes.unsqueeze(1), 16);
  });
  EXPECT_LT(noise.max().item<double>(), 0.04);
}

TEST_F(Quantizing, SpendsNoLevelsWhereHardSwishIsZero) {
  const at::Tensor weight = at::tensor({1.F, -60.F}).view({2, 1, 1, 1});
  const at::Tensor noise = int8_noise(at::rand({8, 1, 12, 12}), [&](const Value& x) {
    return onnx::node("HardSwish", {convolved(x, weight)});
  });
  EXPECT_LT(noise[0].item<double>(), 0.04);
}

}  // namespace
}  // namespace trainer::test
