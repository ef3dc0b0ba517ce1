// All of trainer, and one more model: own_trainer --folder exp model.name=two_convs

#include <trainer/cli/cli.h>
#include <trainer/models/layers/batch_norm.h>
#include <trainer/models/layers/conv.h>
#include <trainer/models/layers/functions.h>
#include <trainer/models/registry.h>

namespace {

using namespace trainer;

struct TwoConvs : Classifier {
  explicit TwoConvs(const ModelOptions& options) {
    append<Conv2d>(options.channels, 16, ConvOptions{.kernel = 3, .stride = 2});
    append<BatchNorm>(16, Activation::kRelu);
    append<Conv2d>(16, 32, ConvOptions{.kernel = 3, .stride = 2});
    append<BatchNorm>(32, Activation::kRelu);
    append<Lambda>([](const at::Tensor& maps) { return spatial_mean(maps).flatten(1); });
    append_as<Linear>("head", 32, options.num_classes);
  }
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  register_model(
      {.name = "two_convs",
       .defaults = {.size = 32},
       .abilities = {.pools = {GlobalPool::kAvg}},
       .build = [](const ModelOptions& options) { return std::make_shared<TwoConvs>(options); }});
  return run_cli(argc, argv);
}
