#include "augment/auto_augment.h"
#include "augment/transform.h"
#include "support/support.h"

namespace trainer::test {
namespace {

Interpolation filter_of(const Answer& answer) {
  return answer["filter"].text() == "bicubic" ? Interpolation::kBicubic : Interpolation::kBilinear;
}

LazyImage lazily(const Image& source) {
  return [&source](const ChooseArea& choose) { return source.crop(choose(source.size())); };
}

TEST(Pillow, TestTimeViewsAreTorchvisionsTenCrops) {
  const Answer answer = ask_oracle("pixels.ten_crops");
  const Image source = image_of(answer["source"].tensor());
  const std::vector<Image> views =
      EvalTransform{.size = {24, 24}, .crop_pct = 0.75, .views = 10}(lazily(source));
  const std::vector<Answer> expected = answer["views"].items();
  ASSERT_EQ(views.size(), expected.size());
  for (size_t i = 0; i < views.size(); ++i)
    EXPECT_LE(distance(tensor_of(views[i]), expected[i].tensor()), 2) << i;
}

// The draws differ, so this compares how far many draws move the picture, on average and in all.
TEST(Pillow, PoliciesChangePicturesAsTimmsAndTorchvisionsDo) {
  constexpr int kPictures = 1500;
  for (const Answer& answer : ask_oracle("pixels.policy_effects", {{"draws", kPictures}}).items()) {
    const Policy policy = make_policy(answer["policy"].text());
    const at::Tensor source = answer["source"].tensor();
    Rng rng = test_rng(0);
    std::vector<at::Tensor> effects;
    for (int i = 0; i < kPictures; ++i) {
      Image image = image_of(source);
      policy(image, {Interpolation::kBilinear, {124, 116, 104}}, rng);
      const at::Tensor change = tensor_of(image).to(at::kFloat) - source;
      effects.push_back(at::stack({change.mean(), change.abs().mean()}));
    }
    const at::Tensor theirs = answer["effects"].tensor();
    const at::Tensor errors = (at::stack(effects).mean(0) - theirs.mean(0)) /
                              (theirs.std(0) * std::sqrt(2.0 / kPictures));
    EXPECT_LT(errors.abs().max().item<float>(), 3.5) << answer["policy"].text();
  }
}

TEST(Pillow, SearchedPoliciesAreThePublishedOnes) {
  const Answer published = ask_oracle("pixels.searched_policies");
  for (const char* name : {"imagenet", "cifar10", "v0"}) {
    std::string steps;
    for (const SubPolicy& pair : searched_policy(name)) {
      for (const PolicyStep& step : pair)
        steps += fmt::format("{} {:.1f} {}\n", step.op, step.probability, step.magnitude);
    }
    EXPECT_EQ(steps, published[name].text());
  }
}

TEST(Pillow, EvalPixelsAreWithinTwoLevels) {
  for (const Answer& answer : ask_oracle("pixels.eval_crops").items()) {
    const auto side = [&](const char* key) { return static_cast<int>(answer[key].number()); };
    const std::map<std::string, CropMode> modes{{"center", CropMode::kCenter},
                                                {"squash", CropMode::kSquash},
                                                {"border", CropMode::kBorder}};
    const EvalTransform transform{{side("width"), side("height")},
                                  answer["crop_pct"].number(),
                                  filter_of(answer),
                                  modes.at(answer["mode"].text()),
                                  {124, 116, 104}};
    const Image source = image_of(answer["source"].tensor());
    const at::Tensor pixels = tensor_of(transform(lazily(source))[0]);
    const at::Tensor expected = answer["expected"].tensor();
    SCOPED_TRACE(fmt::format("{}x{} to {}x{} at {}, {}", source.width(), source.height(),
                             side("width"), side("height"), transform.crop_pct,
                             answer["mode"].text()));
    ASSERT_LE(distance(pixels, expected), 2);
    EXPECT_LT(pixels.ne(expected).to(at::kDouble).mean().item<double>(), 0.03);
  }
}

TEST(Pillow, EachRandAugmentOperationMatches) {
  for (const Answer& answer : ask_oracle("pixels.operations").items()) {
    const std::string name = answer["op"].text();
    Image image = image_of(answer["source"].tensor());
    image_op(name)(image, {.level = answer["magnitude"].number() / 10,
                           .sign = answer["sign"].number(),
                           .x = 0.25,
                           .y = 0.25,
                           .interpolation = filter_of(answer),
                           .fill = {124, 116, 104}});
    // Interpolated values are truncated, so the last bit of a coordinate can move one by a level.
    const bool interpolates =
        name == "Rotate" || name.starts_with("Shear") || name.starts_with("Translate");
    EXPECT_LE(distance(tensor_of(image), answer["expected"].tensor()), interpolates ? 1 : 0)
        << name << " at magnitude " << answer["magnitude"].number();
  }
}

}  // namespace
}  // namespace trainer::test
