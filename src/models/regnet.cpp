// RegNetX and RegNetY as in timm.

#include <map>

#include "models/families.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/squeeze_excite.h"

namespace trainer {
namespace {

struct RegNetShape {
  /// The blocks' widths start at `first` and rise by `slope`, in steps of a factor `step`.
  double first;
  double slope;
  double step;
  int64_t group_width;
  int depth;
  bool squeeze_excite = false;

  /// How many blocks have each width, which makes a stage.
  std::map<int64_t, int> stages() const {
    std::map<int64_t, int> counts;
    for (int i = 0; i < depth; ++i) {
      const double steps = std::nearbyint(std::log(1 + i * slope / first) / std::log(step));
      ++counts[8 * std::llrint(first * std::pow(step, steps) / 8)];
    }
    return counts;
  }
};

class RegNetBlock : public Residual {
 public:
  RegNetBlock(const RegNetShape& net, int64_t inputs, int64_t width, int64_t stride,
              double drop_path)
      : Residual(drop_path) {
    const int64_t groups = std::max<int64_t>(width / net.group_width, 1);
    append_conv_norm(*this, "conv1", inputs, width, {}, Activation::kRelu);
    append_conv_norm(*this, "conv2", width, width, {3, stride, groups}, Activation::kRelu);
    if (net.squeeze_excite)
      append_as<SqueezeExcite>("se", width, std::llrint(static_cast<double>(inputs) / 4));
    append_conv_norm(*this, "conv3", width, width, {}, Activation::kNone).mark_branch_end();
    if (stride == 1) return;
    shortcut_ = add<Sequential>("downsample");
    shortcut_->append_as<Conv2d>("conv", inputs, width, ConvOptions{.stride = stride});
    shortcut_->append_as<BatchNorm>("bn", width);
  }

  at::Tensor forward(const at::Tensor& input) override {
    return join(input, shortcut_ ? shortcut_->forward(input) : input, Activation::kRelu);
  }

 private:
  std::shared_ptr<Sequential> shortcut_;
};

class RegNet : public Classifier {
 public:
  RegNet(const RegNetShape& net, const ModelOptions& options) : Classifier({.heads = {"head.fc"}}) {
    int64_t channels = 32;
    append_conv_norm(*this, "stem", options.channels, channels, {3, 2}, Activation::kRelu);
    DropPathRates rates(options.drop_path, net.depth);
    for (int number = 1; const auto& [planned, count] : net.stages()) {
      const int64_t group = std::min(net.group_width, planned);
      const int64_t width =
          group * std::llrint(static_cast<double>(planned) / static_cast<double>(group));
      auto& stage = append_as<Stage>("s" + std::to_string(number++));
      for (int i = 1; i <= count; ++i) {
        stage.append_as<RegNetBlock>("b" + std::to_string(i), net, std::exchange(channels, width),
                                     width, i == 1 ? 2 : 1, rates.next());
      }
    }
    begin_head();
    auto& head = append_as<Sequential>("head");
    append_head(head, "fc", append_pool(head, channels, options.pool), options);
  }

  void reset_parameters() override {
    for_each<Conv2d>([](const Conv2d& conv) {
      conv.reset_normal(std::sqrt(2 * static_cast<double>(conv.groups()) / conv.fan_out()));
    });
    for_each<Linear>([](const Linear& head) { head.reset_normal(0.01); });
    for_each<BatchNorm>(std::mem_fn(&BatchNorm::zero_if_branch_end));
  }
};

}  // namespace

void add_regnets(Registry& registry) {
  const auto add = registrar<RegNet, RegNetShape>(registry);
  const ModelDefaults pycls{"pycls_in1k"};
  const ModelDefaults torchvision{"tv2_in1k", 224, 0.965};
  add("regnetx_002", {24, 36.44, 2.49, 8, 13}, pycls);
  add("regnetx_004", {24, 24.48, 2.54, 16, 22}, pycls);
  add("regnetx_006", {48, 36.97, 2.24, 24, 16}, pycls);
  add("regnetx_008", {56, 35.73, 2.28, 16, 16}, torchvision);
  add("regnetx_016", {80, 34.01, 2.25, 24, 18}, torchvision);
  add("regnetx_032", {88, 26.31, 2.25, 48, 25}, torchvision);
  add("regnetx_040", {96, 38.65, 2.43, 40, 23}, pycls);
  add("regnetx_064", {184, 60.83, 2.07, 56, 17}, pycls);
  add("regnetx_080", {80, 49.56, 2.88, 120, 23}, torchvision);
  add("regnetx_120", {168, 73.36, 2.37, 112, 19}, pycls);
  add("regnetx_160", {216, 55.59, 2.1, 128, 22}, torchvision);
  add("regnetx_320", {320, 69.86, 2, 168, 23}, torchvision);
  add("regnety_002", {24, 36.44, 2.49, 8, 13, true}, pycls);
  add("regnety_004", {48, 27.89, 2.09, 8, 16, true}, torchvision);
  add("regnety_006", {48, 32.54, 2.32, 16, 15, true}, pycls);
  add("regnety_008", {56, 38.84, 2.4, 16, 14, true}, pycls);
  add("regnety_016", {48, 20.71, 2.65, 24, 27, true}, torchvision);
  add("regnety_032", {80, 42.63, 2.66, 24, 21, true}, {"ra_in1k", 224, 0.95});
  add("regnety_040", {96, 31.41, 2.24, 64, 22, true}, {"ra3_in1k", 224, 0.95});
  add("regnety_064", {112, 33.22, 2.27, 72, 25, true}, {"ra3_in1k", 224, 0.95});
  add("regnety_080", {192, 76.82, 2.19, 56, 17, true}, {"ra3_in1k", 224, 0.95});
  add("regnety_120", {168, 73.36, 2.37, 112, 19, true}, {"sw_in12k_ft_in1k", 224, 0.95});
  add("regnety_160", {200, 106.23, 2.48, 112, 18, true}, {"sw_in12k_ft_in1k", 224, 0.95});
  add("regnety_320", {232, 115.89, 2.53, 232, 20, true}, torchvision);
}

}  // namespace trainer
