// ResNet, ResNet-D, Wide ResNet, ResNeXt and SE-ResNet as in timm, and ResNets for small images.

#include "models/families.h"
#include "models/resnet_frame.h"
#include "trainer/models/layers/squeeze_excite.h"

namespace trainer {
namespace {

using resnet::Architecture;
using resnet::BlockPlan;
using resnet::Stem;

void basic_branch(Sequential& branch, const BlockPlan& plan) {
  branch.append_as<Conv2d>("conv1", plan.inputs, plan.planes,
                           ConvOptions{.kernel = 3, .stride = plan.stride});
  branch.append_as<BatchNorm>("bn1", plan.planes, Activation::kRelu);
  plan.append_drop_block(branch, "drop_block");
  branch.append_as<Conv2d>("conv2", plan.planes, plan.outputs, ConvOptions{.kernel = 3});
  branch.append_as<BatchNorm>("bn2", plan.outputs).mark_branch_end();
}

resnet::Branch bottleneck(int64_t groups = 1, int64_t group_width = 64) {
  return [=](Sequential& branch, const BlockPlan& plan) {
    const int64_t width = plan.planes * group_width / 64 * groups;
    branch.append_as<Conv2d>("conv1", plan.inputs, width);
    branch.append_as<BatchNorm>("bn1", width, Activation::kRelu);
    branch.append_as<Conv2d>("conv2", width, width,
                             ConvOptions{.kernel = 3, .stride = plan.stride, .groups = groups});
    branch.append_as<BatchNorm>("bn2", width, Activation::kRelu);
    plan.append_drop_block(branch, "drop_block");
    branch.append_as<Conv2d>("conv3", width, plan.outputs);
    branch.append_as<BatchNorm>("bn3", plan.outputs).mark_branch_end();
  };
}

Architecture deep(Architecture net) {
  net.stem = Stem::kDeep;
  return net;
}

Architecture small(Architecture net, int64_t planes) {
  net.stem = Stem::kSmall;
  net.planes = net.stem_width = planes;
  return net;
}

Architecture grouped(Architecture net, int64_t groups, int64_t group_width) {
  net.branch = bottleneck(groups, group_width);
  return net;
}

Architecture se(Architecture net) {
  net.branch = [plain = net.branch](Sequential& branch, const BlockPlan& plan) {
    plain(branch, plan);
    branch.append_as<SqueezeExcite>("se", plan.outputs, std::max<int64_t>(plan.outputs / 16, 8));
  };
  return net;
}

}  // namespace

void add_resnets(Registry& registry) {
  const auto add = registrar<resnet::Network, Architecture>(
      registry, {.drop_block = true, .arguments = {"layers", "channels"}});
  const Architecture r18{basic_branch, 1, {2, 2, 2, 2}};
  const Architecture r34{basic_branch, 1, {3, 4, 6, 3}};
  const Architecture r26{bottleneck(), 4, {2, 2, 2, 2}};
  const Architecture r50{bottleneck(), 4, {3, 4, 6, 3}};
  const Architecture r101{bottleneck(), 4, {3, 4, 23, 3}};
  const Architecture r152{bottleneck(), 4, {3, 8, 36, 3}};
  const Architecture r200{bottleneck(), 4, {3, 24, 36, 3}};

  constexpr auto kBilinear = Interpolation::kBilinear;
  add("resnet18", r18, {"a1_in1k", 224, 0.95});
  add("resnet26", r26, {"bt_in1k"});
  add("resnet34", r34, {"a1_in1k", 224, 0.95});
  add("resnet50", r50, {"a1_in1k", 224, 0.95});
  add("resnet101", r101, {"a1h_in1k", 224, 0.95});
  add("resnet152", r152, {"a1h_in1k", 224, 0.95});
  add("resnet18d", deep(r18), {"ra2_in1k"});
  add("resnet26d", deep(r26), {"bt_in1k"});
  add("resnet34d", deep(r34), {"ra2_in1k"});
  add("resnet50d", deep(r50), {"ra2_in1k"});
  add("resnet101d", deep(r101), {"ra2_in1k", 256, 0.95});
  add("resnet152d", deep(r152), {"ra2_in1k", 256, 0.95});
  add("resnet200d", deep(r200), {"ra2_in1k", 256, 0.95});
  add("wide_resnet50_2", grouped(r50, 1, 128), {"racm_in1k"});
  add("wide_resnet101_2", grouped(r101, 1, 128), {"tv_in1k", 224, 0.875, kBilinear});
  add("resnext50_32x4d", grouped(r50, 32, 4), {"a1h_in1k", 224, 0.95});
  add("resnext50d_32x4d", deep(grouped(r50, 32, 4)), {"bt_in1k"});
  add("resnext101_32x4d", grouped(r101, 32, 4), {"fb_ssl_yfcc100m_ft_in1k", 224, 0.875, kBilinear});
  add("resnext101_32x8d", grouped(r101, 32, 8), {"tv_in1k", 224, 0.875, kBilinear});
  add("resnext101_64x4d", grouped(r101, 64, 4), {"c1_in1k", 224, 0.95});
  add("seresnet18", se(r18));
  add("seresnet34", se(r34));
  add("seresnet50", se(r50), {"a1_in1k", 224, 0.95});
  add("seresnet101", se(r101));
  add("seresnet152", se(r152));
  add("seresnet152d", se(deep(r152)), {"ra2_in1k", 256, 0.95});
  add("seresnext26d_32x4d", se(deep(grouped(r26, 32, 4))), {"bt_in1k"});
  add("seresnext50_32x4d", se(grouped(r50, 32, 4)), {"racm_in1k"});
  add("seresnext101_32x4d", se(grouped(r101, 32, 4)), {"gluon_in1k"});
  add("seresnext101_32x8d", se(grouped(r101, 32, 8)), {"ah_in1k", 224, 0.95});

  // Not in timm. First He et al.'s three narrow stages for CIFAR, with projecting shortcuts.
  const ModelDefaults cifar{.size = 32, .crop_pct = 1, .in_timm = false};
  for (const int n : {1, 2, 3, 5, 7, 9, 18})
    add("resnet" + std::to_string(6 * n + 2), small({basic_branch, 1, {n, n, n}}, 16), cifar);
  add("resnet18_cifar", small(r18, 64), cifar);
  add("resnet34_cifar", small(r34, 64), cifar);
  add("resnet50_cifar", small(r50, 64), cifar);
}

}  // namespace trainer
