#include "loader/image_cache.h"

#include <thread>

#include "loader/image_source.h"
#include "support/experiment.h"

namespace trainer::test {
namespace {

bool holds(ImageCache& cache, int64_t index, uint64_t stamp = 7) {
  const Rect area{2, 1, 5, 6};
  const std::optional<Image> found = cache.find(index, stamp, [&](Size) { return area; });
  if (found) {
    EXPECT_EQ(distance(tensor_of(*found), tensor_of(noise_image({10, 10}, index).crop(area))), 0);
  }
  return found.has_value();
}

TEST(ImageCache, IsSharedKeepsToItsBudgetAndOutlastsItsUsers) {
  const TempDir folder;
  CacheOptions options{.file = folder / "a", .budget = 1000, .contents = "these"};
  {
    ImageCache first(options, 5);
    ImageCache second(options, 5);
    for (int i = 0; i < 5; ++i) (i % 2 == 0 ? first : second).add(i, 7, noise_image({10, 10}, i));
    EXPECT_TRUE(holds(first, 1) && holds(second, 2) && first.full());
    EXPECT_FALSE(holds(first, 3) || holds(first, 1, /*stamp=*/8));
    EXPECT_LT(fs::file_size(options.file), 1100);
  }
  options.temporary = true;
  {
    ImageCache later(options, 5);
    EXPECT_TRUE(holds(later, 0));
  }
  EXPECT_FALSE(fs::exists(options.file));
}

TEST(ImageCache, NoDamageOrOtherFormatYieldsWrongPixels) {
  const TempDir folder;
  const CacheOptions options{.file = folder / "a", .budget = 1000, .contents = "these"};
  ImageCache(options, 1).add(0, 7, noise_image({10, 10}, 0));
  const std::string whole = read_text(options.file);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 0x10;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      write_text(options.file, damaged);
      ImageCache cache(options, 1);
      const bool only_the_count_of_bytes = damaged == flipped && at / 8 == 2;
      ASSERT_EQ(holds(cache, 0), only_the_count_of_bytes) << at;
    }
  }
}

TEST(ImageCache, ThreadsFillAndReadItAtOnce) {
  ImageCache cache({.budget = 1 << 20}, 200);
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) {
          if (!cache.find(i, 7, Rect::whole)) cache.add(i, 7, noise_image({10, 10}, i));
        }
      });
    }
  }
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(holds(cache, i));
}

TEST(ImageCache, NoticesAChangedFile) {
  const TempDir folder;
  const ImageSource source({folder.path(), {"a.png"}, {0}}, {}, CacheOptions{.budget = 1 << 20});
  for (const int width : {9, 9, 12}) {
    save_image(folder / "a.png", noise_image({width, 9}, width));
    for (int pass = 0; pass < 2; ++pass)
      EXPECT_EQ(distance(tensor_of(source.decode(0)), tensor_of(noise_image({width, 9}, width))),
                0);
  }
}

TEST(ImageCache, ChangesNoResultAloneOrSharedByRanks) {
  const TinyExperiment plain;
  const TinyExperiment cached;
  const TinyExperiment partly;
  ASSERT_TRUE(ended(plain.train({"--nproc=2"}), 0));
  ASSERT_TRUE(ended(cached.train({"--nproc=2", "data_loader.cache=memory"}), 0));
  ASSERT_TRUE(
      ended(partly.train({"--nproc=2", "data_loader.cache=disk", "data_loader.cache_gb=1e-4"}), 0));
  EXPECT_TRUE(same_run(plain, cached));
  EXPECT_TRUE(same_run(plain, partly));
  EXPECT_THAT(names_in(partly / "cache"), ElementsAre(HasSubstr("train-"), HasSubstr("val-")));
}

}  // namespace
}  // namespace trainer::test
