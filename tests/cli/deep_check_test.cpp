#include "core/text.h"
#include "infer/neighbours.h"
#include "media/decode.h"
#include "media/likeness.h"
#include "support/browser.h"
#include "support/coloured.h"

namespace trainer::test {
namespace {

double likeness_of(const Image& first, const Image& second) {
  return likeness(Thumbnail(first), Thumbnail(second));
}

TEST(Likeness, IsHighForEditedCopiesAndLowForOtherPictures) {
  Rng rng = test_rng(0);
  for (int i = 0; i < 20; ++i) {
    const Image picture = blotches(i);
    const Size size{rng.between(70, 120), rng.between(90, 160)};
    const Image crop = picture.crop({rng.between(0, 120 - size.width),
                                     rng.between(0, 160 - size.height), size.width, size.height});
    const Image copy = stretched(crop, {size.width * (i + 10) / 20, size.height * (i + 10) / 20});
    EXPECT_GT(likeness_of(picture, copy), 0.9) << i;
    EXPECT_GT(likeness_of(stretched(picture, {100, 60}), picture), 0.9) << i;
    EXPECT_LT(likeness_of(blotches(i + 20), copy), 0.6) << i;
  }
  EXPECT_EQ(likeness_of(Image({9, 9}, {7, 7, 7}), Image({1, 300}, {7, 7, 7})), 0);
}

TEST(Likeness, IsHighForCopiesThatAreMirroredTurnedOrTilted) {
  for (int i = 0; i < 8; ++i) {
    const Image picture = blotches(i);
    const at::Tensor turned = tensor_of(picture).rot90(i, {0, 1});
    EXPECT_GT(likeness_of(picture, image_of((i < 4 ? turned : turned.flip(1)).contiguous())), 0.95)
        << i;
    EXPECT_GT(likeness_of(picture, tilted(picture, 6 * i - 21)), 0.85) << i;
  }
}

TEST(Neighbours, AreExactForFewRowsAndFindTheCopiesAmongMany) {
  at::manual_seed(0);
  const auto unit = [](const at::Tensor& rows) { return rows / rows.norm(2, 1, /*keepdim=*/true); };
  const at::Tensor few = unit(at::randn({1500, 8}));
  EXPECT_TRUE(close(nearest_neighbours(few, 3).cosines,
                    std::get<0>(few.mm(few.t()).fill_diagonal_(-2).topk(3, 1)), 1e-6));
  EXPECT_TRUE(
      nearest_neighbours(few.slice(0, 0, 2), 2).indices[0].equal(at::tensor({1, -1}, at::kLong)));

  const int64_t half = kMaxComparedInPairs;
  const at::Tensor originals = at::randn({half, 32});
  const at::Tensor indices =
      nearest_neighbours(unit(at::cat({originals, originals + at::randn({half, 32}) / 4})), 4)
          .indices;
  EXPECT_GT(
      indices.select(1, 0).eq(at::arange(2 * half).roll(half)).to(at::kFloat).mean().item<double>(),
      0.98);
  EXPECT_FALSE(indices.select(1, 0).eq(indices.select(1, 1)).any().item<bool>());
}

using DeepCheck = OnEachDevice;

TEST_P(DeepCheck, FindsWhatWasPlantedSharesItsFeaturesAndItsRowsExclude) {
  const TinyExperiment experiment(0, 0);
  const fs::path data = experiment / "data";
  fs::remove_all(data);
  const auto save = [&](const std::string& path, const Image& picture) {
    fs::create_directories((data / path).parent_path());
    save_image(data / path, picture);
  };
  const std::map<std::string, Color> classes{
      {"red", {190, 70, 70}}, {"<b>green", {70, 190, 70}}, {"blue", {70, 70, 190}}};
  for (int seed = 0; const auto& [name, color] : classes) {
    for (int i = 0; i < 16; ++i)
      save(fmt::format("{}/{}/{}.png", i < 12 ? "train" : "val", name, i), blotches(++seed, color));
  }
  save("train/red/wrong, really.png", blotches(90, classes.at("<b>green")));
  save("train/blue/stranger.png", noise_image({24, 24}, 0));
  save("val/blue/copy.jpg", stretched(blotches(17, classes.at("blue")), {90, 120}));

  const Words recipe{"device=" + GetParam(), "finetune.probe=only",
                     "augmentation.crop_mode=squash"};
  const Outcome outcome = experiment.call({"check", "--deep"}, recipe);
  ASSERT_TRUE(ended(outcome, 0));
  Words found;
  for (const Json& row :
       Json::parse(ask_oracle("files.read_csv", {{"file", experiment / "check.csv"}}).text()))
    found.push_back(fmt::format("{} {} {}", row["finding"].get<std::string>(),
                                fs::relative(row["path"].get<std::string>(), data).string(),
                                row["likely"].get<std::string>()));
  EXPECT_THAT(found,
              ElementsAre("near_duplicate train/blue/0.png ", "near_duplicate val/blue/copy.jpg ",
                          "suspect_label train/red/wrong, really.png <b>green",
                          "outlier train/blue/stranger.png "));
  if (has_browser()) {
    EXPECT_THAT(drawn_page(read_text(experiment / "check.html")),
                AllOf(HasSubstr("Near copies: 1"), HasSubstr("red → &lt;b&gt;green"),
                      HasSubstr("base64,/9j/")));
  }

  write_text(experiment / "out.txt", read_text(experiment / "check.csv") +
                                         "train/red/1.png\r\n\nred/2.png\nred/typo.png\n");
  EXPECT_TRUE(ended(
      experiment.train(recipe + Words{"data_loader.exclude=" + (experiment / "out.txt").string()}),
      0,
      {"33 training and 12 validation", "0 to compute, 33 kept", "1 of the paths", "red/typo.png",
       "top-1 100.00%"}));
}

INSTANTIATE_ON_EACH_DEVICE(DeepCheck);

TEST(SuspectLabels, AreNotNamedInAClassThatTheFeaturesCannotSee) {
  ColouredExperiment experiment;
  experiment.add("train", 50);
  experiment.add("val", 2);
  for (int i = 0; i < 8; ++i)
    experiment.put(fmt::format("train/flawed/{}.png", i),
                   ColouredExperiment::picture("red", 500 + i));
  EXPECT_THAT(experiment.call({"check", "--deep"}, {"finetune.probe=only"}).out,
              HasSubstr("labels are not judged: flawed\n"));
  EXPECT_THAT(read_text(experiment / "check.csv"), Not(HasSubstr("/flawed/")));
}

}  // namespace
}  // namespace trainer::test
