#include "media/decode.h"
#include "onnx/preprocessing.h"
#include "onnx/translation.h"
#include "ops/fast_kernels.h"
#include "support/support.h"
#include "trainer/models/registry.h"

namespace trainer::test {
namespace {

class Onnx : public testing::Test {
 protected:
  Onnx() { set_fast_kernels(false); }
  ~Onnx() override { set_fast_kernels(true); }

  void write(const onnx::Forward& forward, const onnx::Integers& sample,
             size_t most_inline_bytes = onnx::Graph::kMaxInlineBytes) const {
    onnx::Graph graph;
    onnx::Dimensions sizes{"batch"};
    sizes.insert(sizes.end(), sample.begin(), sample.end());
    const onnx::Value images = graph.input("images", at::kFloat, sizes);
    graph.output("logits", onnx::translate(forward, images, sample, {})[0], {"batch", "classes"});
    graph.write(file, Json::object(), most_inline_bytes);
  }

  // Fresh weights would hide faults behind zeros and ones, and barely heed the images.
  static void roughen(Classifier& model, onnx::Integers sizes) {
    model.initialize(1);
    for (const auto& [name, weight] : model.trainable()) {
      if (weight.dim() == 1 || name.starts_with("head")) weight.add_(at::randn_like(weight), 0.1);
    }
    model.override_batch_norms({.momentum = 1});
    sizes.insert(sizes.begin(), 12);
    model.forward(at::randn(sizes) * 1.5);
    model.eval();
  }

  void expect_the_same(const std::string& name, ModelOptions options, bool in_opencv = false,
                       size_t most_inline_bytes = onnx::Graph::kMaxInlineBytes) const {
    SCOPED_TRACE(name);
    const at::NoGradGuard no_grad;
    options.num_classes = 8;
    const auto model = find_model(name).build(options);
    onnx::Integers sample{3, options.input.height, options.input.width};
    if (name.starts_with("videomae")) sample.insert(sample.begin() + 1, options.video.frames);
    roughen(*model, sample);
    write([&](const at::Tensor& images) { return std::vector{model->forward(images)}; }, sample,
          most_inline_bytes);
    // Neither is a size that was recorded.
    const Json question{{"file", file}, {"batches", {1, 5}}, {"in_opencv", in_opencv}};
    for (const Answer& answer : ask_oracle("deployment.run_batches", question).items()) {
      const at::Tensor logits = model->forward(answer["images"].tensor());
      EXPECT_TRUE(close(answer["logits"].tensor(), logits, 2e-4));
      if (logits.size(0) > 1) {
        EXPECT_FALSE(close(logits[0], logits[1], 2e-3));
      }
    }
  }

  TempDir folder;
  fs::path file = folder / "model.onnx";
};

TEST_F(Onnx, EveryConvolutionalFamilyGivesItsLogitsInOnnxRuntime) {
  using enum GlobalPool;
  const Size size{40, 56};
  expect_the_same("resnet8", {.input = size, .pool = kAvgMax});
  expect_the_same("seresnext26d_32x4d", {.input = {50, 36}, .pool = kCatAvgMax});
  for (const char* name : {"tf_efficientnet_b0", "tf_efficientnetv2_b0", "mobilenetv2_050",
                           "mobilenetv3_small_075", "mobilenetv4_conv_small_050", "convnext_atto",
                           "convnextv2_atto", "regnety_002", "densenet121"})
    expect_the_same(name, {.input = size});
}

TEST_F(Onnx, EveryTransformerGivesItsLogitsInOnnxRuntime) {
  using enum GlobalPool;
  for (const auto& [name, pool] : {std::pair{"vit_tiny_patch16_224", kAvgMax},
                                   {"deit_tiny_distilled_patch16_224", kToken},
                                   {"vit_giant_patch14_reg4_dinov2", kTokenAvg},
                                   {"vit_small_plus_patch16_dinov3_qkvb", kAvg},
                                   {"vit_base_patch16_clip_quickgelu_224", kToken},
                                   {"vit_so400m_patch16_siglip_256", kMap}}) {
    expect_the_same(
        name,
        {.input = {48, 32}, .pool = pool, .arguments = {"embed_dim=48", "depth=2", "num_heads=3"}});
  }
  EXPECT_THAT(Json::parse(ask_oracle("deployment.describe", {{"file", file}}).text())["operators"],
              testing::Contains("LayerNormalization"));
  // Its windows are shifted, and need padding.
  expect_the_same("swin_tiny_patch4_window7_224", {.input = {72, 60}});
}

TEST_F(Onnx, EveryResearchModelGivesItsLogitsInOnnxRuntime) {
  const Size size{64, 48};
  for (const char* name : {"cotnext50_2x48d", "se_cotnetd_152"})
    expect_the_same(name, {.input = size});
  expect_the_same("zennet", {.input = size,
                             .zen = {.structure = "SuperConvK3BNRELU(3,16,2,1)SuperResK1K3K1(16,32,"
                                                  "2,16,1)SuperResIDWE2K5(32,48,2,24,1)",
                                     .squeeze_excite = true}});
  for (const FcCompress head : {FcCompress::kGrouped, FcCompress::kFactorized})
    expect_the_same("efficientnet_b0_dq",
                    {.input = size, .nes = {true, true, true, 1, true, head}});
  expect_the_same("videomae_micro_patch8_32", {.input = {32, 24}, .video = {.frames = 4}});
}

TEST_F(Onnx, TheDefaultModelAStudentAndAResNetRunInOpenCv) {
  expect_the_same("vit_small_patch14_dinov2",
                  {.input = {42, 28},
                   .pool = GlobalPool::kTokenAvgMax,
                   .arguments = {"embed_dim=48", "depth=2", "num_heads=3"}},
                  /*in_opencv=*/true);
  expect_the_same("mobilenetv3_large_100", {.input = {64, 48}}, /*in_opencv=*/true);
  expect_the_same("resnet18", {.input = {64, 64}}, /*in_opencv=*/true);
  const Json facts = Json::parse(ask_oracle("deployment.describe", {{"file", file}}).text());
  EXPECT_EQ(facts["versions"], Json({8, 17}));
  EXPECT_THAT(facts["operators"], testing::Contains("GlobalAveragePool"));
}

TEST_F(Onnx, LargeWeightsGoIntoAFileOfTheirOwn) {
  expect_the_same("resnet8", {.input = {24, 24}}, /*in_opencv=*/false, /*most_inline_bytes=*/1000);
  EXPECT_GT(fs::file_size(folder / "model.onnx.data"), 10 * fs::file_size(file));
}

TEST_F(Onnx, WhatNoGraphCanDoIsRefused) {
  const auto refusal_of = [&](const std::function<at::Tensor(const at::Tensor&)>& forward) {
    return refusal(
        [&] { write([&](const at::Tensor& x) { return std::vector{forward(x)}; }, {6}); });
  };
  EXPECT_THAT(refusal_of([](auto& x) { return x.cumsum(1); }), HasSubstr("'cumsum'"));
  EXPECT_THAT(refusal_of([](const at::Tensor& x) { return x * x[0][0].item<float>(); }),
              HasSubstr("reads a tensor's values"));
  EXPECT_THAT(refusal_of([](auto& x) { return x / x.size(0); }), HasSubstr("'div'"));
  EXPECT_THAT(refusal_of([](auto& x) { return x.size(0) == 2 ? x.relu() : x.tanh(); }),
              HasSubstr("other operators"));
  EXPECT_THAT(refusal_of([](auto& x) { return std::get<1>(x.max(1, true)).to(at::kFloat); }),
              HasSubstr("'max' for its indices"));
  EXPECT_THAT(refusal_of([](const at::Tensor& x) {
                at::Tensor doubled = x * 2;
                doubled.select(1, 0).relu_();
                return doubled;
              }),
              HasSubstr("through a view"));
}

TEST_F(Onnx, ThePreprocessingGivesTheLoadersPixelsInOnnxRuntimeAndOpenVino) {
  using enum CropMode;
  using enum Interpolation;
  const std::vector<Size> sizes{{97, 41}, {33, 150}, {13, 9}, {24, 24}, {1, 1}};
  std::vector<fs::path> pictures;
  for (const Size size : sizes) {
    pictures.push_back(folder / fmt::format("{}.png", pictures.size()));
    save_image(pictures.back(), noise_image(size, 3));
  }
  for (const auto& [transform, frames] :
       {std::pair{EvalTransform{{24, 24}, 0.875, kBicubic, kCenter}, 0},
        {{{20, 28}, 0.9, kBilinear, kCenter}, 0},
        {{{24, 20}, 0.8, kBicubic, kSquash}, 0},
        {{{24, 24}, 0.9, kBicubic, kBorder, {10, 200, 90}}, 0},
        {{{24, 24}, 1.2, kBilinear, kCenterFloor}, 0},
        {{{24, 24}, 1, kPlainBilinear, kCenter}, 2}}) {
    onnx::Dimensions input{"batch", "height", "width", 3};
    onnx::Dimensions output{"batch", 3, transform.size.height, transform.size.width};
    if (frames > 0) input.insert(input.begin() + 1, frames);
    if (frames > 0) output.insert(output.begin() + 2, frames);
    onnx::Graph graph;
    graph.output("pixels",
                 onnx::preprocess(graph.input("images", at::kByte, input), transform,
                                  {{0, 0, 0}, {1, 1, 1}}, frames > 0) *
                     255,
                 output);
    graph.write(file, Json::object());
    std::vector<Answer> answers;
    for (const bool in_openvino : {false, true}) {
      const Json question{
          {"file", file}, {"pictures", pictures}, {"frames", frames}, {"in_openvino", in_openvino}};
      std::ranges::move(ask_oracle("deployment.run_pictures", question).items(),
                        std::back_inserter(answers));
    }
    for (size_t i = 0; i < answers.size(); ++i) {
      const Image expected =
          std::move(transform([&](auto&&) { return noise_image(sizes[i % sizes.size()], 3); })[0]);
      const at::Tensor pixels = answers[i]["pixels"].tensor();
      EXPECT_LE(distance((frames > 0 ? pixels.select(1, 1) : pixels).permute({1, 2, 0}).round(),
                         tensor_of(expected)),
                2)
          << name_of(transform.mode) << ", picture " << i;
    }
  }
}

}  // namespace
}  // namespace trainer::test
