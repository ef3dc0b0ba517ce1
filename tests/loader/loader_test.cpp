#include "loader/loader.h"

#include <set>
#include <thread>

#include "support/support.h"

namespace trainer::test {
namespace {

// Sample i has label i, red 10 * i, and a green that its random numbers decide.
class FakeDataset final : public Dataset {
 public:
  explicit FakeDataset(std::set<int64_t> unreadable = {}) : unreadable_(std::move(unreadable)) {}

  int64_t size() const override { return 24; }
  int64_t label(int64_t index) const override { return index; }
  std::string name(int64_t index) const override { return std::to_string(index); }
  Size frame_size() const override { return {20, 16}; }
  void load(int64_t index, Rng rng, std::span<uint8_t> pixels) const override {
    ++loads;
    if (index == bug_at) throw std::logic_error("a bug");
    if (unreadable_.contains(index)) throw InputError("bad");
    std::this_thread::sleep_for(
        std::chrono::microseconds(index % 5 * 200));  // shuffles the threads
    const Image image(frame_size(),
                      {static_cast<uint8_t>(10 * index), static_cast<uint8_t>(rng.below(256)), 0});
    std::ranges::copy(image.bytes(), pixels.begin());
  }

  mutable std::atomic<int> loads{0};
  int64_t bug_at = -1;

 private:
  std::set<int64_t> unreadable_;
};

std::vector<HostBatch> load_all(
    Plans plans, const CollateOptions& options = {}, int threads = 2,
    const std::shared_ptr<FakeDataset>& dataset = std::make_shared<FakeDataset>()) {
  ThreadPool pool(threads);
  Loader loader(dataset, pool, options, 0.1);
  Loader::Stream stream = loader.stream(std::move(plans));
  std::vector<HostBatch> batches;
  while (auto batch = stream.next()) batches.push_back(std::move(*batch));
  return batches;
}

at::Tensor joined(const std::vector<HostBatch>& batches, at::Tensor HostBatch::* part) {
  std::vector<at::Tensor> parts;
  parts.reserve(batches.size());
  for (const HostBatch& batch : batches) parts.push_back(batch.*part);
  return at::cat(parts);
}

at::Tensor mean_red(const at::Tensor& pixels) {
  return pixels.select(3, 0).to(at::kFloat).mean({1, 2});
}

TEST(Loader, ResultsDoNotDependOnTheNumberOfThreads) {
  const CollateOptions options{.mix = {.mixup_alpha = 1, .cutmix_alpha = 1}};
  const auto pixels = [&](int threads) {
    return joined(load_all(training_plans(24, {5}, 1, 0, 0), options, threads), &HostBatch::pixels);
  };
  EXPECT_EQ(pixels(1).size(0), 20);
  EXPECT_TRUE(pixels(1).equal(pixels(7)));
}

TEST(Loader, RanksAccumulationAndResumingSeeSlicesOfOneGlobalOrder) {
  const auto pixels = [](BatchLayout layout, int epoch, int position) {
    return joined(load_all(training_plans(24, layout, 1, epoch, position)), &HostBatch::pixels);
  };
  const at::Tensor whole = pixels({8}, 0, 0);
  EXPECT_TRUE(whole.equal(pixels({.batch_size = 2, .accumulation = 4}, 0, 0)));
  EXPECT_TRUE(whole.slice(0, 8).equal(pixels({8}, 0, 8)));
  EXPECT_TRUE(whole.view({3, 2, -1})
                  .select(1, 1)
                  .equal(pixels({.batch_size = 4, .rank = 1, .ranks = 2}, 0, 0).view({3, -1})));
  EXPECT_TRUE(std::get<0>(mean_red(whole).sort()).equal(at::arange(24.0) * 10));
  EXPECT_FALSE(mean_red(whole).equal(mean_red(pixels({8}, 1, 0))));
}

TEST(Sampler, EvaluationCountsEachSampleOnceInEqualRounds) {
  for (const int samples : {1, 7, 12}) {
    std::multiset<int64_t> seen;
    std::set<int> rounds;
    for (int rank = 0; rank < 3; ++rank) {
      const Plans plans = evaluation_plans(samples, {.batch_size = 2, .rank = rank, .ranks = 3});
      int count = 0;
      for (; const auto plan = plans(); ++count)
        seen.insert(plan->indices.begin(), plan->indices.end());
      rounds.insert(count);
    }
    EXPECT_EQ(seen.size(), samples);
    EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), samples);
    EXPECT_EQ(rounds.size(), 1);
  }
}

TEST(Loader, MixedPixelsAgreeWithMixedLabelsInEveryModeAndWithAnOddBatch) {
  for (const MixMode mode : {MixMode::kBatch, MixMode::kPair, MixMode::kElem, MixMode::kHalf}) {
    const auto batches = load_all(training_plans(24, {7}, 1, 0, 0),
                                  {.mix = {.mixup_alpha = 1, .cutmix_alpha = 1, .mode = mode}});
    const at::Tensor shares = joined(batches, &HostBatch::own_shares);
    const at::Tensor labels = shares * joined(batches, &HostBatch::labels) +
                              (1 - shares) * joined(batches, &HostBatch::partner_labels);
    EXPECT_EQ(shares.size(0), mode == MixMode::kHalf ? 9 : 21);
    EXPECT_LT(shares.min().item<float>(), 0.9);
    EXPECT_LE(distance(mean_red(joined(batches, &HostBatch::pixels)), labels * 10), 0.51)
        << name_of(mode);
  }
}

using MixOnDevice = OnEachDevice;

TEST_P(MixOnDevice, GivesTheBytesOfMixingOnTheHost) {
  const Uploader upload(device(), at::MemoryFormat::ChannelsLast, {}, 20);
  for (const MixMode mode : {MixMode::kBatch, MixMode::kPair, MixMode::kElem, MixMode::kHalf}) {
    CollateOptions options{
        .mix = {.mixup_alpha = 1, .cutmix_alpha = 1, .probability = 0.8, .mode = mode}};
    if (mode == MixMode::kElem) options.mix.partner = MixPartner::kRandom;
    const auto mixed = load_all(training_plans(24, {7}, 1, 0, 0), options);
    options.mix_on_device = true;
    const auto pending = load_all(training_plans(24, {7}, 1, 0, 0), options);
    EXPECT_FALSE(joined(pending, &HostBatch::pixels).equal(joined(mixed, &HostBatch::pixels)));
    for (size_t i = 0; i < mixed.size(); ++i)
      EXPECT_EQ(distance(upload(pending[i]).images, upload(mixed[i]).images), 0) << name_of(mode);
  }
}

INSTANTIATE_ON_EACH_DEVICE(MixOnDevice);

TEST(Loader, UnreadableSamplesAreReplacedInTrainingAndLeftOutOtherwise) {
  const auto dataset = std::make_shared<FakeDataset>(std::set<int64_t>{3, 4});
  for (const bool training : {true, false}) {
    const auto batches =
        load_all(evaluation_plans(24, {8}), {.replace_unreadable = training}, 3, dataset);
    const at::Tensor labels = joined(batches, &HostBatch::labels);
    EXPECT_EQ(labels.size(0), training ? 24 : 22);
    EXPECT_FALSE((labels.eq(3) | labels.eq(4)).any().item<bool>());
    EXPECT_EQ(distance(mean_red(joined(batches, &HostBatch::pixels)), labels * 10), 0);
  }
  const auto rotten = std::make_shared<FakeDataset>(std::set<int64_t>{1, 2, 3, 4});
  EXPECT_THAT(refusal([&] { load_all(evaluation_plans(24, {8}), {}, 2, rotten); }),
              HasSubstr("4 of 24 samples are unreadable"));
}

TEST(Loader, AWorkersExceptionReachesTheConsumer) {
  const auto dataset = std::make_shared<FakeDataset>();
  dataset->bug_at = 9;
  EXPECT_THROW(load_all(evaluation_plans(24, {8}), {}, 3, dataset), std::logic_error);
}

TEST(Loader, PrefetchesABoundedNumberOfBatches) {
  const auto dataset = std::make_shared<FakeDataset>();
  ThreadPool pool(2);
  Loader loader(dataset, pool, {}, 0);
  const Loader::Stream stream = loader.stream(evaluation_plans(24, {2}));
  while (dataset->loads < 6) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_EQ(dataset->loads, 6);
}

using UploaderTest = OnEachDevice;

TEST_P(UploaderTest, NormalisesAndErases) {
  const Normalization normalization{.mean = {0.1, 0.2, 0.3}, .std = {0.5, 0.25, 2}};
  const Uploader upload(device(), at::MemoryFormat::ChannelsLast, normalization, 20);
  for (const EraseMode mode : {EraseMode::kConst, EraseMode::kRand, EraseMode::kPixel}) {
    const CollateOptions options{
        .device = device(), .erase = {.probability = 1, .mode = mode, .spare_first_split = true}};
    const HostBatch host = load_all(evaluation_plans(8, {8}), options)[0];
    const at::Tensor images = upload(host).images.cpu();
    EXPECT_TRUE(images.equal(upload(host).images.cpu()));
    const at::Tensor expected =
        ((host.pixels / 255 - at::tensor({0.1, 0.2, 0.3})) / at::tensor({0.5, 0.25, 2.0}))
            .permute({0, 3, 1, 2});
    ASSERT_EQ(host.erasures.size(), 4);
    for (const Erasure& erasure : host.erasures) {
      const auto area = [&](const at::Tensor& all) {
        return all[erasure.row]
            .narrow(1, erasure.box.y, erasure.box.height)
            .narrow(2, erasure.box.x, erasure.box.width);
      };
      const int64_t values = std::get<0>(at::_unique(area(images))).numel();
      EXPECT_GE(erasure.row, 4);
      EXPECT_EQ(std::min<int64_t>(values, 4),
                mode == EraseMode::kConst ? 1 : (mode == EraseMode::kRand ? 3 : 4));
      area(expected).copy_(mode == EraseMode::kConst ? at::zeros({}) : area(images));
    }
    EXPECT_TRUE(close(images, expected, 1e-6));
  }
}

INSTANTIATE_ON_EACH_DEVICE(UploaderTest);

}  // namespace
}  // namespace trainer::test
