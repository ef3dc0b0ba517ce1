#include "core/text.h"
#include "device/device.h"
#include "models/arguments.h"
#include "models/layers/fusion.h"
#include "models/profile.h"
#include "support/process.h"
#include "trainer/models/registry.h"

namespace trainer::test {
namespace {

TEST(Models, EveryTimmNameHasTimmsKeysShapesMacsAndInput) {
  std::vector<std::string> names;
  for (const ModelEntry& entry : all_models()) names.push_back(entry.name);
  const Answer answers = ask_oracle("networks.layouts", {{"names", names}});
  for (const ModelEntry& entry : all_models()) {
    SCOPED_TRACE(entry.name);
    const Answer timm = answers[entry.name];
    const ModelDefaults& defaults = entry.defaults;
    const bool is_ours =
        defaults.size == 32 || matches_any(entry.name, {"*cotne*", "zennet*", "*_dq", "videomae*"});
    ASSERT_EQ(timm.is_none(), is_ours);
    if (is_ours) continue;
    const auto model = entry.build({.input = {defaults.size, defaults.size}});
    std::vector<std::string> shapes;
    for (const auto& [key, tensor] : model->state_dict())
      shapes.push_back(fmt::format("{} {}", key, tensor.sizes().vec()));
    EXPECT_EQ(fmt::format("{}", fmt::join(shapes, "\n")), timm["shapes"].text());
    if (!timm["macs"].is_none()) {
      EXPECT_EQ(count_macs(*model, {3, defaults.size, defaults.size}), timm["macs"].number());
    }
    EXPECT_EQ(fmt::format("{}", fmt::join(model->heads(), " ")), timm["heads"].text());
    EXPECT_EQ(defaults.tag, timm["hub_tag"].text());
    EXPECT_EQ(defaults.size, timm["input_size"].items()[1].number());
    EXPECT_EQ(defaults.crop_pct, timm["crop_pct"].number());
    EXPECT_EQ(name_of(defaults.crop_mode), timm["crop_mode"].text());
    EXPECT_EQ(defaults.interpolation == Interpolation::kBicubic,
              timm["interpolation"].text() == "bicubic");
    for (int c = 0; c < 3; ++c) {
      EXPECT_EQ(defaults.mean[c], timm["mean"].items()[c].number());
      EXPECT_EQ(defaults.std[c], timm["std"].items()[c].number());
    }
  }
}

TEST(Models, ResearchModelsHaveTheOriginalsParameterCounts) {
  const std::map<std::string, int64_t> counts{
      {"cotnet50", 22'222'416},
      {"cotnext50_2x48d", 30'046'276},
      {"se_cotnetd_50", 23'107'784},
      {"cotnet101", 38'272'048},
      {"cotnext101_2x48d", 53'346'068},
      {"se_cotnetd_101", 40'912'392},
      {"se_cotnetd_152", 55'783'688},
      {"zennet_imagenet1k_flops400M_SE_res224", 7'466'024},
      {"zennet_imagenet1k_flops600M_SE_res224", 11'311'664}};
  for (const auto& [name, count] : counts)
    EXPECT_EQ(find_model(name).build({})->count_parameters(), count) << name;
  const NesOptions compressed{
      .squeeze_excite = true, .grouped_gate = true, .sampling = true, .up_sampling_ratio = 1};
  EXPECT_EQ(find_model("efficientnet_b0_dq").build({.nes = compressed})->count_parameters(),
            3'106'212);
}

TEST(Models, LayerDecayAndWeightDecayGroupsAreTimms) {
  for (const char* name : {"vit_tiny_patch16_224", "deit_tiny_distilled_patch16_224",
                           "swin_tiny_patch4_window7_224"}) {
    const Answer timm = ask_oracle("networks.rates", {{"name", name}});
    const auto model = find_model(name).build({});
    const std::map<std::string, int> distances = model->distances_from_head();
    for (const auto& [key, parameter] : model->trainable()) {
      EXPECT_EQ(parameter.dim() > 1 && !matches_any(key, model->conventions().undecayed),
                timm["decays"][key].number())
          << key;
      EXPECT_EQ(std::pow(0.5, distances.at(key)), timm["scales"][key].number()) << key;
    }
  }
}

using ModelTest = OnEachDevice;

TEST_P(ModelTest, LogitsGradientsAndStatisticsMatchTimm) {
  const std::vector<std::tuple<std::string, GlobalPool, int>> variants{
      {"resnet18", GlobalPool::kAvg, 32},
      {"resnet26", GlobalPool::kMax, 40},
      {"resnet18d", GlobalPool::kAvgMax, 50},
      {"seresnext26d_32x4d", GlobalPool::kCatAvgMax, 36},
      {"resnet14", GlobalPool::kAvg, 16},
      {"efficientnet_b0", GlobalPool::kAvg, 40},
      {"tf_efficientnet_b1", GlobalPool::kAvg, 43},
      // Smaller, its gradients reach 100, and those that are 0 round to more than is allowed.
      {"mobilenetv2_050", GlobalPool::kAvg, 104},
      {"mobilenetv3_small_075", GlobalPool::kAvg, 40},
      {"tf_mobilenetv3_large_075", GlobalPool::kAvg, 40},
      {"convnext_atto", GlobalPool::kAvg, 64},
      {"convnext_tiny", GlobalPool::kAvg, 32},
      {"vit_tiny_patch16_224", GlobalPool::kAvg, 32},
      {"deit_tiny_distilled_patch16_224", GlobalPool::kToken, 48},
      {"deit3_small_patch16_224", GlobalPool::kToken, 32},
      {"swin_tiny_patch4_window7_224", GlobalPool::kAvg, 64},
      {"tf_efficientnetv2_b0", GlobalPool::kAvg, 43},
      {"mobilenetv4_conv_small_050", GlobalPool::kAvg, 64},
      {"convnextv2_atto", GlobalPool::kAvg, 64},
      {"convnextv2_tiny", GlobalPool::kAvg, 64},
      {"regnetx_002", GlobalPool::kMax, 40},
      {"regnety_002", GlobalPool::kAvg, 40},
      {"densenet121", GlobalPool::kAvg, 40},
      {"vit_small_patch14_dinov2", GlobalPool::kToken, 42},
      {"vit_giant_patch14_reg4_dinov2", GlobalPool::kAvg, 28},
      {"vit_small_patch16_dinov3", GlobalPool::kAvg, 48},
      {"vit_small_plus_patch16_dinov3_qkvb", GlobalPool::kToken, 48},
      {"vit_base_patch16_clip_224", GlobalPool::kToken, 32},
      {"vit_base_patch16_clip_quickgelu_224", GlobalPool::kMax, 32},
      {"vit_base_patch16_siglip_224", GlobalPool::kMap, 32},
      {"vit_so400m_patch16_siglip_256", GlobalPool::kMap, 48}};
  for (const auto& [name, pool, size] : variants) {
    SCOPED_TRACE(name);
    Json arguments = Json::object();
    if (matches_any(name, {"*dino*", "*lip_*"}))
      arguments = {{"embed_dim", 48}, {"depth", 2}, {"num_heads", 3}};
    if (name == "convnextv2_tiny")
      arguments = {{"depths", {1, 1, 2, 1}}, {"dims", {8, 16, 32, 64}}};
    ModelOptions options{.num_classes = 7, .input = {size, size}, .pool = pool};
    for (const auto& [key, value] : arguments.items())
      options.arguments.push_back(Arguments::write(key, value));
    arguments.update({{"name", name}, {"pool", name_of(pool)}, {"size", size}});
    const Answer timm = ask_oracle("networks.passes", arguments);
    const auto model = find_model(name).build(options);
    model->place(device(), at::MemoryFormat::ChannelsLast);
    copy_state(timm["weights"].tensors(), model->state_dict(), "timm");
    const at::Tensor images =
        timm["images"].tensor().to(device()).contiguous(at::MemoryFormat::ChannelsLast);
    model->eval();
    EXPECT_TRUE(close(model->forward(images.to(at::kFloat)), timm["eval_logits"].tensor(), 1e-5));
    {
      const at::NoGradGuard no_grad;
      const InferenceWeights packed(*model);
      EXPECT_TRUE(close(model->forward(images.to(at::kFloat)), timm["eval_logits"].tensor(), 1e-5));
      std::vector<BlockOutput> blocks;
      const at::Tensor features = model->forward_intermediates(images.to(at::kFloat), blocks);
      EXPECT_TRUE(close(features, timm["features"].tensor(), 1e-4));
      EXPECT_TRUE(close(model->forward_head(features), timm["eval_logits"].tensor(), 1e-5));
      EXPECT_TRUE(close(model->forward_head(features, /*pre_logits=*/true),
                        timm["pre_logits"].tensor(), 1e-4));
      size_t count = 0;
      model->for_each<Stage>([&](const Stage& stage) { count += stage.children().size(); });
      EXPECT_EQ(blocks.size(), count);
    }

    for (const auto& [key, tensor] : model->state_dict()) {
      if (tensor.is_floating_point()) tensor.set_data(tensor.to(at::kDouble));
    }
    model->train();
    const at::Tensor logits = model->forward(images);
    logits.square().mean().backward();
    EXPECT_TRUE(close(logits, timm["logits"].tensor(), 1e-10));
    StateDict gradients = model->trainable();
    for (auto& [key, tensor] : gradients) tensor = at::Tensor(tensor.grad());
    EXPECT_TRUE(close(gradients, timm["gradients"].tensors(), 1e-9, 1e-13));
    EXPECT_TRUE(close(model->state_dict(), timm["after"].tensors(), 1e-10, 1e-13));
  }
}

INSTANTIATE_ON_EACH_DEVICE(ModelTest);

TEST(Models, DropoutDropPathAndBatchNormOverridesMatchTimm) {
  const Answer timm = ask_oracle("networks.regularised", {{"name", "resnet18"}, {"seed", 5}});
  const auto model =
      find_model("resnet18").build({.num_classes = 7, .drop = 0.3, .drop_path = 0.5});
  model->override_batch_norms({.momentum = 0.3, .eps = 1e-2});
  copy_state(timm["weights"].tensors(), model->state_dict(), "timm");
  seed_device(at::kCPU, 5);
  EXPECT_TRUE(close(model->forward(timm["images"].tensor()), timm["logits"].tensor(), 1e-5));
  EXPECT_TRUE(close(model->state_dict(), timm["after"].tensors(), 1e-5));
}

TEST(Models, DropBlockMatchesTimm) {
  const Answer timm = ask_oracle("networks.drop_block", {{"seed", 5}});
  const auto model = find_model("resnet18").build({.num_classes = 7, .drop_block = 0.3});
  copy_state(timm["weights"].tensors(), model->state_dict(), "timm");
  seed_device(at::kCPU, 5);
  EXPECT_TRUE(close(model->forward(timm["images"].tensor()), timm["logits"].tensor(), 1e-5));
}

TEST(Models, SplitBatchNormMatchesTimm) {
  const Answer timm = ask_oracle("networks.split_batch_norm");
  const auto model = find_model("resnet14").build({.num_classes = 7});
  model->for_each<BatchNorm>([](BatchNorm& norm) { norm.split(2); });
  copy_state(timm["weights"].tensors(), model->state_dict(), "timm");
  EXPECT_TRUE(close(model->forward(timm["images"].tensor()), timm["logits"].tensor(), 1e-5));
  EXPECT_TRUE(close(model->state_dict(), timm["after"].tensors(), 1e-5));
}

TEST(Models, InitialWeightsAreSeededAndSpreadAsTimms) {
  const Words families{"seresnet18",
                       "efficientnet_b0",
                       "mobilenetv3_small_050",
                       "convnext_atto",
                       "deit_tiny_distilled_patch16_224",
                       "swin_tiny_patch4_window7_224",
                       "regnety_002",
                       "densenet121",
                       "convnextv2_atto",
                       "vit_small_patch16_dinov3_qkvb"};
  const Answer timm = ask_oracle("networks.initial_spread", {{"names", families}});
  for (const std::string& family : families) {
    const auto weights = [&](int64_t seed) {
      const auto model = find_model(family).build({});
      model->initialize(seed);
      return model->state_dict();
    };
    const StateDict first = weights(1);
    if (family == families[0]) {
      EXPECT_TRUE(identical(first, weights(1)));
      EXPECT_FALSE(identical(first, weights(2)));
    }
    for (const auto& [name, tensor] : first) {
      const at::Tensor spread = tensor.to(at::kFloat).abs().mean();
      EXPECT_TRUE(close(spread, timm[family][name].tensor(), 4 / std::sqrt(tensor.numel())))
          << family << ' ' << name;
    }
  }
}

}  // namespace
}  // namespace trainer::test
