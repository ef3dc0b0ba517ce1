// ConvNeXt and ConvNeXt-V2 as in timm.

#include <numeric>

#include "core/error.h"
#include "models/arguments.h"
#include "models/families.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/functions.h"
#include "trainer/models/layers/norm.h"

namespace trainer {
namespace {

constexpr double kConvNextEps = 1e-6;

struct ConvNextShape {
  std::array<int, 4> depths;
  /// The width of the first stage; each later stage doubles it.
  int64_t width;
  /// The small variants store their MLPs as 1x1 convolutions.
  bool conv_mlp = false;
  /// V2 has global response normalisation in place of LayerScale.
  bool v2 = false;
};

// Global response normalisation: each channel grows with its norm over the pixels, relative to the
// other channels'.
class ResponseNorm : public AffineNorm {
 public:
  ResponseNorm(int64_t channels, bool channels_are_last)
      : AffineNorm(channels), channels_are_last_(channels_are_last) {}

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor x = channels_are_last_ ? input : channels_last(input);
    const at::Tensor norms =
        at::linalg_vector_norm(x, 2, at::IntArrayRef{1, 2}, /*keepdim=*/true, weight.scalar_type());
    const at::Tensor gains = 1 + weight * norms / (norms.mean(3, /*keepdim=*/true) + kConvNextEps);
    const at::Tensor output = at::addcmul(bias.to(x.dtype()), x, gains.to(x.dtype()));
    return channels_are_last_ ? output : channels_first(output);
  }

  void reset_parameters() override {
    weight.zero_();
    bias.zero_();
  }

 private:
  bool channels_are_last_;
};

class ConvNextBlock : public Residual {
 public:
  ConvNextBlock(int64_t width, const ConvNextShape& net, double drop_path) : Residual(drop_path) {
    append_as<Conv2d>("conv_dw", width, width,
                      ConvOptions{.kernel = 7, .groups = width, .bias = true});
    if (net.conv_mlp) {
      append_as<LayerNorm2d>("norm", width, kConvNextEps);
      auto& mlp = append_as<Sequential>("mlp");
      mlp.append_as<Conv2d>("fc1", width, 4 * width, ConvOptions{.bias = true});
      mlp.append_as<Activate>("act", Activation::kGelu);
      if (net.v2) mlp.append_as<ResponseNorm>("grn", 4 * width, /*channels_are_last=*/false);
      mlp.append_as<Conv2d>("fc2", 4 * width, width, ConvOptions{.bias = true});
    } else {
      append_as<Lambda>("channels_last", channels_last);
      append_as<LayerNorm>("norm", width, kConvNextEps);
      auto& mlp = append_as<Sequential>("mlp");
      mlp.append_as<Linear>("fc1", width, 4 * width);
      mlp.append_as<Activate>("act", Activation::kGelu);
      if (net.v2) mlp.append_as<ResponseNorm>("grn", 4 * width, /*channels_are_last=*/true);
      mlp.append_as<Linear>("fc2", 4 * width, width);
      append_as<Lambda>("channels_first", channels_first);
    }
    if (net.v2) return;
    gamma_ = register_parameter("gamma", at::empty({width}));
    append_as<Lambda>("scale",
                      [gamma = gamma_](const at::Tensor& x) { return x * gamma.view({-1, 1, 1}); });
  }

  void reset_parameters() override {
    if (gamma_.defined()) gamma_.fill_(1e-6);
  }

 private:
  at::Tensor gamma_;
};

ConvOptions patches(int64_t side) {
  return {.kernel = side, .stride = side, .bias = true, .padding = Padding::kNone};
}

class ConvNext : public Classifier {
 public:
  ConvNext(ConvNextShape net, const ModelOptions& options) : Classifier({.heads = {"head.fc"}}) {
    if (std::min(options.input.width, options.input.height) < 32)
      throw InputError("it needs an input of at least 32 pixels");
    const Arguments given(options.arguments);
    given.take_depths("depths", net.depths);
    given.take_doubling("dims", net.width);
    double head_eps = kConvNextEps;
    given.take("head_norm_eps", head_eps, 0, 1);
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
        blocks.append<ConvNextBlock>(width, net, rates.next());
    }
    begin_head();
    auto& head = append_as<Sequential>("head");
    width = append_pool(head, width, options.pool);
    head.append_as<LayerNorm2d>("norm", width, head_eps);
    append_head(head, "fc", width, options);
  }

  void reset_parameters() override {
    for_each<Projection>([](const Projection& layer) { layer.reset_normal(0.02); });
  }
};

}  // namespace

void add_convnexts(Registry& registry) {
  const auto add = registrar<ConvNext, ConvNextShape>(
      registry, {.arguments = {"depths", "dims", "head_norm_eps"}});
  add("convnext_atto", {{2, 2, 6, 2}, 40, true}, {"d2_in1k"});
  add("convnext_femto", {{2, 2, 6, 2}, 48, true}, {"d1_in1k"});
  add("convnext_pico", {{2, 2, 6, 2}, 64, true}, {"d1_in1k"});
  add("convnext_nano", {{2, 2, 8, 2}, 80, true}, {"in12k_ft_in1k", 224, 0.95});
  add("convnext_tiny", {{3, 3, 9, 3}, 96}, {"in12k_ft_in1k", 224, 0.95});
  add("convnext_small", {{3, 3, 27, 3}, 96}, {"in12k_ft_in1k", 224, 0.95});
  add("convnext_base", {{3, 3, 27, 3}, 128}, {"fb_in22k_ft_in1k"});
  add("convnext_large", {{3, 3, 27, 3}, 192}, {"fb_in22k_ft_in1k"});
  add("convnext_xlarge", {{3, 3, 27, 3}, 256}, {"fb_in22k_ft_in1k"});

  const char* in22k = "fcmae_ft_in22k_in1k";
  add("convnextv2_atto", {{2, 2, 6, 2}, 40, true, true}, {"fcmae_ft_in1k"});
  add("convnextv2_femto", {{2, 2, 6, 2}, 48, true, true}, {"fcmae_ft_in1k"});
  add("convnextv2_pico", {{2, 2, 6, 2}, 64, true, true}, {"fcmae_ft_in1k"});
  add("convnextv2_nano", {{2, 2, 8, 2}, 80, true, true}, {in22k});
  add("convnextv2_tiny", {{3, 3, 9, 3}, 96, false, true}, {in22k});
  add("convnextv2_base", {{3, 3, 27, 3}, 128, false, true}, {in22k});
  add("convnextv2_large", {{3, 3, 27, 3}, 192, false, true}, {in22k});
  add("convnextv2_huge", {{3, 3, 27, 3}, 352, false, true},
      {"fcmae_ft_in22k_in1k_384", 384, 1, Interpolation::kBicubic, CropMode::kSquash});
}

}  // namespace trainer
