// DenseNet as in timm.

#include "core/error.h"
#include "models/families.h"
#include "ops/max_pool.h"

namespace trainer {
namespace {

struct DenseNetShape {
  int64_t growth;
  std::array<int, 4> depths;
};

// Joins a few new channels to its input.
class DenseLayer : public Sequential {
 public:
  DenseLayer(int64_t inputs, int64_t growth) {
    append_as<BatchNorm>("norm1", inputs, Activation::kRelu);
    append_as<Conv2d>("conv1", inputs, 4 * growth);
    append_as<BatchNorm>("norm2", 4 * growth, Activation::kRelu);
    append_as<Conv2d>("conv2", 4 * growth, growth, ConvOptions{.kernel = 3});
  }

  at::Tensor forward(const at::Tensor& input) override {
    return at::cat({input, Sequential::forward(input)}, 1);
  }
};

class DenseNet : public Classifier {
 public:
  DenseNet(const DenseNetShape& net, const ModelOptions& options) {
    if (options.drop_path > 0) throw InputError("it has no shortcuts, and so no model.drop_path");
    int64_t channels = 2 * net.growth;
    auto& features = append_as<Sequential>("features");
    features.append_as<Conv2d>("conv0", options.channels, channels, ConvOptions{7, 2});
    features.append_as<BatchNorm>("norm0", channels, Activation::kRelu);
    features.append_as<Lambda>("pool0", max_pool_3x3_stride_2);
    for (size_t number = 1; number <= net.depths.size(); ++number) {
      auto& block = features.append_as<Stage>("denseblock" + std::to_string(number));
      for (int i = 1; i <= net.depths[number - 1]; ++i, channels += net.growth)
        block.append_as<DenseLayer>("denselayer" + std::to_string(i), channels, net.growth);
      if (number == net.depths.size()) break;
      auto& transition = features.append_as<Sequential>("transition" + std::to_string(number));
      transition.append_as<BatchNorm>("norm", channels, Activation::kRelu);
      transition.append_as<Conv2d>("conv", channels, channels / 2);
      transition.append_as<Lambda>("pool",
                                   [](const at::Tensor& x) { return at::avg_pool2d(x, 2); });
      channels /= 2;
    }
    features.append_as<BatchNorm>("norm5", channels, Activation::kRelu);
    begin_head();
    append_head(*this, "classifier", append_pool(*this, channels, options.pool), options);
  }

  void reset_parameters() override {
    for_each<Conv2d>([](const Conv2d& conv) { conv.reset_normal(std::sqrt(2 / conv.fan_in())); });
    for_each<Linear>([](const Linear& head) { head.bias().zero_(); });
  }
};

}  // namespace

void add_densenets(Registry& registry) {
  const auto add = registrar<DenseNet, DenseNetShape>(registry);
  add("densenet121", {32, {6, 12, 24, 16}}, {"ra_in1k"});
  add("densenet161", {48, {6, 12, 36, 24}}, {"tv_in1k"});
  add("densenet169", {32, {6, 12, 32, 32}}, {"tv_in1k"});
  add("densenet201", {32, {6, 12, 48, 32}}, {"tv_in1k"});
}

}  // namespace trainer
