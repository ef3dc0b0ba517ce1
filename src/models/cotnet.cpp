// CoTNet, CoTNeXt and SE-CoTNetD: Li et al., "Contextual Transformer Networks for Visual
// Recognition".

#include "models/families.h"
#include "models/resnet_frame.h"
#include "ops/aggregation.h"
#include "trainer/models/layers/cost.h"
#include "trainer/models/layers/norm.h"
#include "trainer/models/layers/squeeze_excite.h"

namespace trainer {
namespace {

using resnet::BlockPlan;

void append_conv_norm_relu(Sequential& layers, int64_t inputs, int64_t outputs,
                           const ConvOptions& options) {
  layers.append<Conv2d>(inputs, outputs, options);
  layers.append<BatchNorm>(outputs, Activation::kRelu);
  layers.skip_position();
}

// Blends a static context, from a 3x3 convolution, with a dynamic one, from kernels that are
// predicted for each pixel.
class CotLayer : public Layer {
 public:
  CotLayer(int64_t width, int64_t groups) : groups_(groups) {
    keys_ = add<Sequential>("key_embed");
    append_conv_norm_relu(*keys_, width, width, {.kernel = 3, .groups = 4 * groups});

    const int64_t kernels = width / 8;
    kernels_ = add<Sequential>("embed");
    append_conv_norm_relu(*kernels_, 2 * width, width / 2, {.groups = groups});
    kernels_->append<Conv2d>(width / 2, 9 * kernels, ConvOptions{.groups = groups, .bias = true});
    kernels_->append<GroupNorm>(kernels, 9 * kernels);

    values_ = add<Sequential>("conv1x1");
    values_->append<Conv2d>(width, width, ConvOptions{.groups = groups});
    values_->append<BatchNorm>(width);
    norm_ = add<BatchNorm>("bn", width, Activation::kSilu);

    const int64_t hidden = std::max<int64_t>(width / 2, 32);
    gate_ = add<Sequential>("se");
    append_conv_norm_relu(*gate_, width, hidden, {.bias = true});
    gate_->append<Conv2d>(hidden, 2 * width, ConvOptions{.bias = true});
  }

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor fixed = keys_->forward(input);
    // Interleaving gives each group of the next convolution its half of both.
    const at::Tensor both =
        groups_ == 1
            ? at::cat({input, fixed}, 1)
            : channels_first(at::stack({channels_last(input), channels_last(fixed)}, 4).flatten(3));
    const at::Tensor kernels = kernels_->forward(both);
    const at::Tensor dynamic =
        norm_->forward(local_aggregation(values_->forward(input), kernels, groups_));
    const at::Tensor shares = gate_->forward(spatial_mean(dynamic) + spatial_mean(fixed))
                                  .unflatten(1, {input.size(1), 2})
                                  .softmax(2);
    return CostLedger::report(
        *this, 9 * c10::multiply_integers(input.sizes().slice(1)),
        at::lerp(fixed, dynamic, shares.select(2, 0).to(fixed.scalar_type())));
  }

 private:
  int64_t groups_;
  std::shared_ptr<Sequential> keys_;
  std::shared_ptr<Sequential> kernels_;
  std::shared_ptr<Sequential> values_;
  std::shared_ptr<BatchNorm> norm_;
  std::shared_ptr<Sequential> gate_;
};

// ResNeSt's split attention with one split: a convolution and a channel gate.
class GatedConv : public Sequential {
 public:
  GatedConv(const BlockPlan& plan, int64_t stride) {
    const int64_t width = plan.planes;
    append_as<Conv2d>("conv", width, width, ConvOptions{.kernel = 3, .stride = stride});
    append_as<BatchNorm>("bn0", width);
    plan.append_drop_block(*this, "drop_block");
    append_as<Activate>("act0", Activation::kSilu);
    const int64_t hidden = std::max<int64_t>(width / 4, 32);
    reduce_ = add<Conv2d>("fc1", width, hidden, ConvOptions{.bias = true});
    norm_ = add<BatchNorm>("bn1", hidden, Activation::kSilu);
    expand_ = add<Conv2d>("fc2", hidden, width, ConvOptions{.bias = true});
  }

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor x = Sequential::forward(input);
    return gate_channels(
        x, expand_->forward(norm_->forward(reduce_->forward(spatial_mean(x)))).sigmoid());
  }

 private:
  std::shared_ptr<Conv2d> reduce_;
  std::shared_ptr<BatchNorm> norm_;
  std::shared_ptr<Conv2d> expand_;
};

// The pool's own padding would do, but CUDA's gradient ignores it on channels-last maps.
at::Tensor average_down(const at::Tensor& x) {
  return at::avg_pool2d(at::constant_pad_nd(x, {1, 1, 1, 1}), 3, 2);
}

// A [1, 2, 1] filter with stride 2 along both sides, reflected at the border.
at::Tensor blur_down(const at::Tensor& input) {
  at::Tensor x = input;
  for (const int dim : {2, 3}) {
    const int64_t side = x.size(dim);
    const int64_t inner = std::min<int64_t>(1, side - 1);
    x = at::cat({x.narrow(dim, inner, 1), x, x.narrow(dim, side - 1 - inner, 1)}, dim);
    const auto tap = [&](int64_t offset) { return x.slice(dim, offset, offset + side, 2); };
    x = (tap(0) + tap(2)).add_(tap(1), 2).mul_(0.25);
  }
  return x;
}

struct Variant {
  int64_t groups = 1;
  /// SE-CoTNetD has CoT layers only in the last stage and in every other block of the third.
  bool hybrid = false;
  bool blurs = false;

  void operator()(Sequential& branch, const BlockPlan& plan) const {
    const int64_t width = groups == 1 ? plan.planes : plan.planes * 3 / 2;
    branch.append_as<Conv2d>("conv1", plan.inputs, width);
    branch.append_as<BatchNorm>("bn1", width, Activation::kRelu);
    plan.append_drop_block(branch, "drop_block1");
    if (hybrid && (plan.stage < 2 || (plan.stage == 2 && plan.index % 2 == 1))) {
      branch.append_as<GatedConv>("conv2", plan, blurs ? 1 : plan.stride);
    } else {
      if (plan.stride > 1 && !blurs) branch.append_as<Lambda>("avd", average_down);
      branch.append_as<CotLayer>("conv2", width, groups);
    }
    if (plan.stride > 1 && blurs) branch.append_as<Lambda>("avd", blur_down);
    branch.append_as<Conv2d>("conv3", width, plan.outputs);
    branch.append_as<BatchNorm>("bn3", plan.outputs).mark_branch_end();
    plan.append_drop_block(branch, "drop_block3");
  }
};

}  // namespace

void add_cotnets(Registry& registry) {
  const auto add = registrar<resnet::Network, resnet::Architecture>(registry, {.drop_block = true});
  add("cotnet50", {Variant{}, 4, {3, 4, 6, 3}});
  add("cotnet101", {Variant{}, 4, {3, 4, 23, 3}});
  add("cotnext50_2x48d", {Variant{.groups = 2}, 4, {3, 4, 6, 3}});
  add("cotnext101_2x48d", {Variant{.groups = 2}, 4, {3, 4, 23, 3}});

  constexpr auto kStem = resnet::Stem::kUnpooled;
  constexpr Variant kHybrid{.hybrid = true};
  constexpr Variant kBlurred{.hybrid = true, .blurs = true};
  add("se_cotnetd_50", {kHybrid, 4, {3, 4, 6, 3}, kStem});
  add("se_cotnetd_101", {kHybrid, 4, {3, 4, 23, 3}, kStem, 128});
  add("se_cotnetd_152", {kBlurred, 4, {3, 8, 36, 3}, kStem, 128}, {"", 256, 0.888});
  add("se_cotnetd_152_L", {kBlurred, 4, {3, 8, 36, 3}, kStem, 128}, {"", 320, 0.909});
  add("se_cotnetd_200", {kBlurred, 4, {3, 24, 36, 3}, kStem, 128}, {"", 256, 0.888});
  add("se_cotnetd_270", {kBlurred, 4, {4, 29, 53, 4}, kStem, 128}, {"", 256, 0.888});
}

}  // namespace trainer
