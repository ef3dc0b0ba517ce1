#include "models/resnet_frame.h"

#include <numeric>

#include "models/arguments.h"
#include "models/families.h"
#include "ops/max_pool.h"
#include "trainer/models/layers/conv.h"
#include "trainer/models/layers/drop.h"

namespace trainer::resnet {
namespace {

at::Tensor halve(const at::Tensor& x) {
  return at::avg_pool2d(x, 2, 2, 0, /*ceil_mode=*/true, /*count_include_pad=*/false);
}

class Block : public Residual {
 public:
  Block(const Architecture& net, const BlockPlan& plan, double drop_path) : Residual(drop_path) {
    net.branch(*this, plan);
    if (plan.stride == 1 && plan.inputs == plan.outputs) return;
    shortcut_ = add<Sequential>("downsample");
    const bool averages = net.stem == Stem::kDeep || net.stem == Stem::kUnpooled;
    if (averages && plan.stride == 1) shortcut_->skip_position();
    if (averages && plan.stride > 1) shortcut_->append<Lambda>(halve);
    shortcut_->append<Conv2d>(plan.inputs, plan.outputs,
                              ConvOptions{.stride = averages ? 1 : plan.stride});
    shortcut_->append<BatchNorm>(plan.outputs);
  }

  at::Tensor forward(const at::Tensor& input) override {
    return join(input, shortcut_ ? shortcut_->forward(input) : input, Activation::kRelu);
  }

 private:
  std::shared_ptr<Sequential> shortcut_;
};

}  // namespace

void BlockPlan::append_drop_block(Sequential& branch, const std::string& name) const {
  if (drop_block > 0) branch.append_as<DropBlock>(name, drop_block, drop_block_side);
}

Network::Network(Architecture net, const ModelOptions& options) {
  const Arguments given(options.arguments);
  given.take_depths("layers", net.depths);
  given.take_doubling("channels", net.planes);
  append_stem(net, options.channels);
  DropPathRates rates(options.drop_path, std::reduce(net.depths.begin(), net.depths.end()));
  const auto stages = static_cast<int>(net.depths.size());
  int64_t channels = net.stem_width;
  for (int stage = 0; stage < stages; ++stage) {
    auto& blocks = append_as<Stage>("layer" + std::to_string(stage + 1));
    const bool last = stage == stages - 1;
    const bool strides = stage > 0 || net.stem == Stem::kUnpooled;
    for (int index = 0; index < net.depths[stage]; ++index) {
      const BlockPlan plan{
          .stage = stage,
          .index = index,
          .inputs = channels,
          .planes = net.planes << stage,
          .outputs = net.expansion * net.planes << stage,
          .stride = strides && index == 0 ? 2 : 1,
          .drop_block = stage < stages - 2 ? 0 : options.drop_block * (last ? 1 : 0.25),
          .drop_block_side = last ? 3 : 5};
      blocks.append<Block>(net, plan, rates.next());
      channels = plan.outputs;
    }
  }
  begin_head();
  append_head(*this, "fc", append_pool(*this, channels, options.pool), options);
}

void Network::reset_parameters() {
  for_each<Conv2d>(
      [](const Conv2d& conv) { conv.weight().normal_(0, std::sqrt(2 / conv.fan_out())); });
  for_each<BatchNorm>(std::mem_fn(&BatchNorm::zero_if_branch_end));
}

void Network::append_stem(const Architecture& net, int64_t channels) {
  if (net.stem == Stem::kSmall) {
    append_as<Conv2d>("conv1", channels, net.stem_width, ConvOptions{.kernel = 3});
  } else if (net.stem == Stem::kClassic) {
    append_as<Conv2d>("conv1", channels, net.stem_width, ConvOptions{.kernel = 7, .stride = 2});
  } else {
    const int64_t width = net.stem_width / 2;
    auto& stem = append_as<Sequential>("conv1");
    for (const bool first : {true, false}) {
      stem.append<Conv2d>(first ? channels : width, width,
                          ConvOptions{.kernel = 3, .stride = first ? 2 : 1});
      stem.append<BatchNorm>(width, Activation::kRelu);
      stem.skip_position();
    }
    stem.append<Conv2d>(width, net.stem_width, ConvOptions{.kernel = 3});
  }
  append_as<BatchNorm>("bn1", net.stem_width, Activation::kRelu);
  if (net.stem == Stem::kClassic || net.stem == Stem::kDeep) {
    append_as<Lambda>("maxpool", max_pool_3x3_stride_2);
  }
}

}  // namespace trainer::resnet
