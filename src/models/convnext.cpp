// ConvNeXt as in timm.

#include <numeric>

#include "models/families.h"
#include "trainer/core/error.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/functions.h"
#include "trainer/models/layers/transformer.h"

namespace trainer {
namespace {

constexpr double kConvNextEps = 1e-6;

struct ConvNextShape {
  std::array<int, 4> depths;
  /// Of the first stage; each later one doubles it.
  int64_t width;
  /// The small variants store their MLPs as 1x1 convolutions.
  bool conv_mlp = false;
};

class ConvNextBlock : public Residual {
 public:
  ConvNextBlock(int64_t width, bool conv_mlp, double drop_path)
      : Residual(drop_path), gamma_(register_parameter("gamma", at::empty({width}))) {
    append_as<Conv2d>("conv_dw", width, width,
                      ConvOptions{.kernel = 7, .groups = width, .bias = true});
    if (conv_mlp) {
      append_as<LayerNorm2d>("norm", width, kConvNextEps);
      auto& mlp = append_as<Sequential>("mlp");
      mlp.append_as<Conv2d>("fc1", width, 4 * width, ConvOptions{.bias = true});
      mlp.append_as<Activate>("act", Activation::kGelu);
      mlp.append_as<Conv2d>("fc2", 4 * width, width, ConvOptions{.bias = true});
    } else {
      append_as<Lambda>("channels_last", channels_last);
      append_as<LayerNorm>("norm", width, kConvNextEps);
      append_as<Mlp>("mlp", width, 4 * width);
      append_as<Lambda>("channels_first", channels_first);
    }
    append_as<Lambda>("scale",
                      [gamma = gamma_](const at::Tensor& x) { return x * gamma.view({-1, 1, 1}); });
  }

  void reset_parameters() override { gamma_.fill_(1e-6); }

 private:
  at::Tensor gamma_;
};

ConvOptions patches(int64_t side) {
  return {.kernel = side, .stride = side, .bias = true, .padding = Padding::kNone};
}

class ConvNext : public Classifier {
 public:
  ConvNext(const ConvNextShape& net, const ModelOptions& options)
      : Classifier({.heads = {"head.fc"}}) {
    if (std::min(options.input.width, options.input.height) < 32)
      throw InputError("it needs an input of at least 32 pixels");
    int64_t width = net.width;
    auto& stem = append_as<Sequential>("stem");
    stem.append<Conv2d>(options.channels, width, patches(4));
    stem.append<LayerNorm2d>(width, kConvNextEps);
    DropPathRates rates(options.drop_path, std::reduce(net.depths.begin(), net.depths.end()));
    auto& stages = append_as<Sequential>("stages");
    for (size_t index = 0; index < net.depths.size(); ++index) {
      auto& stage = stages.append<Sequential>();
      if (index > 0) {
        auto& downsample = stage.append_as<Sequential>("downsample");
        downsample.append<LayerNorm2d>(width, kConvNextEps);
        downsample.append<Conv2d>(width, 2 * width, patches(2));
        width *= 2;
      }
      auto& blocks = stage.append_as<Stage>("blocks");
      for (int i = 0; i < net.depths[index]; ++i)
        blocks.append<ConvNextBlock>(width, net.conv_mlp, rates.next());
    }
    auto& head = append_as<Sequential>("head");
    width = append_pool(head, width, options.pool);
    head.append_as<LayerNorm2d>("norm", width, kConvNextEps);
    append_head(head, "fc", width, options);
  }

  void reset_parameters() override {
    for_each<Projection>([](const Projection& layer) { layer.reset_normal(0.02); });
  }
};

}  // namespace

void add_convnexts(Registry& registry) {
  const auto add = registrar<ConvNext, ConvNextShape>(registry);
  add("convnext_atto", {{2, 2, 6, 2}, 40, true}, {"d2_in1k"});
  add("convnext_femto", {{2, 2, 6, 2}, 48, true}, {"d1_in1k"});
  add("convnext_pico", {{2, 2, 6, 2}, 64, true}, {"d1_in1k"});
  add("convnext_nano", {{2, 2, 8, 2}, 80, true}, {"in12k_ft_in1k", 224, 0.95});
  add("convnext_tiny", {{3, 3, 9, 3}, 96}, {"in12k_ft_in1k", 224, 0.95});
  add("convnext_small", {{3, 3, 27, 3}, 96}, {"in12k_ft_in1k", 224, 0.95});
  add("convnext_base", {{3, 3, 27, 3}, 128}, {"fb_in22k_ft_in1k"});
  add("convnext_large", {{3, 3, 27, 3}, 192}, {"fb_in22k_ft_in1k"});
  add("convnext_xlarge", {{3, 3, 27, 3}, 256}, {"fb_in22k_ft_in1k"});
}

}  // namespace trainer
