#include <set>

#include "augment/erase.h"
#include "augment/mix.h"
#include "augment/rand_augment.h"
#include "augment/transform.h"
#include "support/support.h"

namespace trainer::test {
namespace {

constexpr int kDraws = 10000;
constexpr Size kSize{90, 60};

// The two-sample Kolmogorov-Smirnov test on each column, at a significance of about 1e-5.
void expect_same_distribution(const at::Tensor& theirs,
                              const std::function<std::vector<double>(Rng)>& draw) {
  std::vector<at::Tensor> rows;
  rows.reserve(kDraws);
  for (int i = 0; i < kDraws; ++i) rows.push_back(at::tensor(draw(test_rng(i))).to(at::kFloat));
  const auto columns = [](const at::Tensor& samples) {
    return std::get<0>(samples.t().contiguous().sort(1));
  };
  const at::Tensor ours = columns(at::stack(rows));
  const at::Tensor places = columns(theirs) + 1e-5;
  EXPECT_LT(
      distance(at::searchsorted(ours, places), at::searchsorted(columns(theirs), places)) / kDraws,
      0.035);
}

TEST(Draws, BoxesAndSharesAreDistributedAsTimms) {
  const Answer timm = ask_oracle(
      "pixels.draws", {{"count", kDraws}, {"width", kSize.width}, {"height", kSize.height}});
  expect_same_distribution(timm["crop"].tensor(), [](Rng rng) {
    const Rect box = TrainTransform{}.draw_crop(kSize, rng);
    return std::vector{1.0 * box.x, 1.0 * box.y, 1.0 * box.width, 1.0 * box.height};
  });
  for (const bool minmax : {false, true}) {
    const MixOptions options =
        minmax ? MixOptions{.cutmix_minmax = {0.2, 0.7}} : MixOptions{.cutmix_alpha = 1};
    expect_same_distribution(timm[minmax ? "minmax" : "cutmix"].tensor(), [&](Rng rng) {
      const Mix mix = draw_mixes(options, 0, 2, kSize, rng)[0];
      const Rect box = mix.box.value_or(Rect{});
      return std::vector{1.0 * box.width, 1.0 * box.height, mix.own_share};
    });
  }
  expect_same_distribution(timm["mixup"].tensor(), [](Rng rng) {
    return std::vector{draw_mixes({.mixup_alpha = 0.2}, 0, 2, kSize, rng)[0].own_share};
  });
  expect_same_distribution(timm["erased"].tensor(), [](Rng rng) {
    Image image(kSize, {});
    for (const Rect& box : draw_erased_boxes({.probability = 0.7, .max_count = 3}, kSize, rng))
      image.fill(box, {1, 1, 1});
    return std::vector{tensor_of(image).to(at::kDouble).mean().item<double>()};
  });
}

TEST(Draws, GiveTheSameViewAtAnotherSize) {
  const Image picture =
      resize(noise_image({6, 4}, 1), kSize, Rect::whole(kSize), Interpolation::kBicubic);
  const LazyImage lazy = [&](const ChooseArea& choose) { return picture.crop(choose(kSize)); };
  const TrainTransform cropped{.size = {48, 48}, .hflip = 0.5, .colors = {.jitter = 0.4}};
  TrainTransform shifted = cropped;
  shifted.padding = 8;
  TrainTransform fitted = cropped;
  fitted.padding = 0;
  TrainTransform translated = cropped;
  translated.colors.policy = make_policy("rand-m3-n4", AaFlavor::kCotnet);
  for (const TrainTransform& own : {cropped, shifted, fitted, translated}) {
    for (int i = 0; i < 20; ++i) {
      const Image large = own.at_size({144, 96})(lazy, test_rng(i))[0].clone();
      ASSERT_EQ(large.size(), (Size{144, 96}));
      const Image shrunk = resize(large, own.size, Rect::whole(own.size), Interpolation::kBicubic);
      const at::Tensor wanted = tensor_of(own(lazy, test_rng(i))[0]).to(at::kFloat);
      EXPECT_LT((tensor_of(shrunk) - wanted).abs().mean().item<double>(), 3);
    }
  }
}

struct PolicyStatistics {
  std::set<std::string_view> ops;
  double steps_per_image = 0;
  double highest_level = 0;
};

PolicyStatistics statistics_of(const std::string& policy, AaFlavor flavor = AaFlavor::kAuto) {
  const RandAugment augment(policy, flavor);
  PolicyStatistics statistics;
  Rng rng = test_rng(0);
  for (int i = 0; i < kDraws; ++i) {
    for (const auto& [op, call] : augment.draw({}, rng)) {
      statistics.ops.insert(op);
      statistics.steps_per_image += 1.0 / kDraws;
      statistics.highest_level = std::max(statistics.highest_level, call.level);
    }
  }
  return statistics;
}

TEST(RandAugment, DrawsFromTimmsOperations) {
  const Answer timm = ask_oracle("pixels.policies");
  for (const char* policy : {"rand-m9", "rand-m9-inc1"}) {
    EXPECT_EQ(fmt::format("{}", fmt::join(statistics_of(policy).ops, " ")), timm[policy].text());
  }
}

TEST(RandAugment, FollowsItsSettingsAndFlavor) {
  const PolicyStatistics cotnet = statistics_of("rand-m15-mstd0.5-n2");
  EXPECT_EQ(cotnet.ops.size(), 16);
  EXPECT_TRUE(cotnet.ops.contains("Cutout"));
  EXPECT_EQ(cotnet.highest_level, 1.5);
  EXPECT_NEAR(cotnet.steps_per_image, 1, 0.03);
  EXPECT_EQ(statistics_of("rand-m15", AaFlavor::kTimm).highest_level, 1);
  EXPECT_EQ(statistics_of("rand-m15-mmax12").highest_level, 1.2);
  EXPECT_EQ(RandAugment("rand-m15-mmax12", AaFlavor::kAuto).flavor(), AaFlavor::kTimm);
  EXPECT_NEAR(statistics_of("rand-n4-p0.2").steps_per_image, 0.8, 0.03);
  EXPECT_NEAR(statistics_of("rand-m6-mstd101").highest_level, 0.6, 0.001);
  EXPECT_THAT(refusal([] { statistics_of("rand-mm9"); }), HasSubstr("'mm9'"));
  EXPECT_THAT(refusal([] { make_policy("augmix-n3"); }), HasSubstr("'n3'"));
}

TEST(TrainTransform, FlipsAndJittersWhenAsked) {
  const Image source = noise_image({16, 16}, 0);
  const auto apply = [&](TrainTransform transform) {
    transform.size = source.size();
    transform.scale = transform.ratio = {1, 1};
    return tensor_of(
        transform([&](const ChooseArea& choose) { return source.crop(choose(source.size())); },
                  test_rng(1))
            .back());
  };
  const at::Tensor plain = tensor_of(source);
  EXPECT_EQ(distance(apply({}), plain), 0);
  EXPECT_EQ(distance(apply({.hflip = 1}), plain.flip(1)), 0);
  EXPECT_EQ(distance(apply({.vflip = 1}), plain.flip(0)), 0);
  EXPECT_GT(distance(apply({.colors = {.jitter = 0.4}}), plain), 5);
  EXPECT_EQ(distance(apply({.colors = {.jitter = 0.4, .jitter_probability = 0}}), plain), 0);
  const at::Tensor grey = apply({.colors = {.grayscale_probability = 1}});
  EXPECT_EQ(distance(grey.select(2, 0), grey.select(2, 2)), 0);

  const at::Tensor padded = at::constant_pad_nd(plain, {0, 0, 4, 4, 4, 4});
  const at::Tensor windows = padded.unfold(0, 16, 1).unfold(1, 16, 1).permute({0, 1, 3, 4, 2});
  const at::Tensor found = windows.eq(apply({.padding = 4})).flatten(2).all(2);
  EXPECT_EQ(found.sum().item<int>(), 1);
  EXPECT_FALSE(found[4][4].item<bool>());
}

TEST(TrainTransform, SplitsShareTheCropAndTheFirstKeepsItsColours) {
  const Image source = noise_image({40, 30}, 0);
  const LazyImage picture = [&](const ChooseArea& choose) {
    return source.crop(choose(source.size()));
  };
  const Policy negate = [](Image& image, const Canvas&, Rng&) { image_op("Invert")(image, {}); };
  const auto views = TrainTransform{.size = {12, 8}, .hflip = 0.5, .colors = {negate}, .views = 3}(
      picture, test_rng(0));
  const at::Tensor clean =
      tensor_of(TrainTransform{.size = {12, 8}, .hflip = 0.5}(picture, test_rng(0))[0]);
  ASSERT_EQ(views.size(), 3);
  EXPECT_EQ(distance(tensor_of(views[0]), clean), 0);
  EXPECT_EQ(distance(tensor_of(views[2]), 255 - clean), 0);
}

TEST(Lighting, ShiftsMostlyAlongTheFirstComponent) {
  Rng rng = test_rng(0);
  std::vector<at::Tensor> shifts;
  for (int i = 0; i < 2000; ++i) {
    Image image({1, 1}, {128, 128, 128});
    ColorChanges{.lighting = 0.5}.apply(image, {}, rng);
    shifts.push_back(tensor_of(image).flatten().to(at::kFloat));
  }
  const at::Tensor deviations =
      std::get<0>(at::linalg_eigh(at::stack(shifts, 1).cov())).sqrt() / (255 * 0.5);
  EXPECT_TRUE(close(deviations, at::tensor({0.0045F, 0.0188F, 0.2175F}), 0.05));
  EXPECT_NEAR(deviations[1].item<float>(), 0.0188, 0.002);
}

TEST(Mix, RandomPartnersMixWithUnmixedImagesInEveryFrame) {
  const std::vector<Mix> mixes =
      draw_mixes({.mixup_alpha = 1, .mode = MixMode::kElem, .partner = MixPartner::kRandom}, 0, 9,
                 {4, 4}, test_rng(0));
  const at::Tensor before = tensor_of(noise_image({4, 9 * 2 * 4}, 0)).view({9, -1});
  const at::Tensor after = before.clone();
  apply_mixes(mixes, {4, 4}, {after.data_ptr<uint8_t>(), static_cast<size_t>(after.numel())});
  std::set<int64_t> sums;
  for (int64_t i = 0; i < 9; ++i) {
    const Mix& mix = mixes[i];
    EXPECT_LE(
        distance(after[i], before[i] * mix.own_share + before[mix.partner] * (1 - mix.own_share)),
        0.51);
    sums.insert(i + mix.partner);
  }
  EXPECT_GT(sums.size(), 1) << "the partners are those of the reversed batch";
}

TEST(Mix, ModesShareDrawsAsNamed) {
  const auto distinct = [](MixMode mode, int epoch) {
    std::set<double> shares;
    for (const Mix& mix : draw_mixes({.mixup_alpha = 1, .mode = mode, .off_epoch = 3}, epoch, 8,
                                     kSize, test_rng(0))) {
      if (mix.own_share != 1) shares.insert(mix.own_share);
    }
    return shares.size();
  };
  EXPECT_EQ(distinct(MixMode::kBatch, 2), 1);
  EXPECT_EQ(distinct(MixMode::kPair, 2), 4);
  EXPECT_EQ(distinct(MixMode::kElem, 2), 8);
  EXPECT_EQ(distinct(MixMode::kHalf, 2), 4);
  EXPECT_EQ(distinct(MixMode::kElem, 3), 0);
}

TEST(Mix, ProbabilitiesHold) {
  const MixOptions options{.mixup_alpha = 1,
                           .cutmix_alpha = 1,
                           .probability = 0.6,
                           .switch_probability = 0.25,
                           .mode = MixMode::kElem};
  const std::vector<Mix> mixes = draw_mixes(options, 0, kDraws, kSize, test_rng(0));
  EXPECT_NEAR(std::ranges::count_if(mixes, [](const Mix& mix) { return mix.box.has_value(); }),
              0.15 * kDraws, 150);
  EXPECT_NEAR(
      std::ranges::count_if(mixes, [](const Mix& mix) { return !mix.box && mix.own_share < 1; }),
      0.45 * kDraws, 200);
}

}  // namespace
}  // namespace trainer::test
