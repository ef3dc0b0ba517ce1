#include "dataset/sources/video_list.h"
#include "loader/video_dataset.h"
#include "models/adapt.h"
#include "support/process.h"
#include "trainer/models/registry.h"

namespace trainer::test {
namespace {

TEST(Clips, IndicesFollowTheReferenceFormulas) {
  using enum ClipSampler::Kind;
  const std::vector<int> lengths{1, 3, 4, 15, 16, 31, 63, 64, 65, 70, 250, 301};
  const std::vector<Answer> answers =
      ask_oracle("videos.indices",
                 {{"lengths", lengths}, {"frames", 16}, {"rate", 4}, {"segments", 5}})
          .items();
  Rng rng = test_rng(0);
  for (size_t i = 0; i < lengths.size(); ++i) {
    const int length = lengths[i];
    SCOPED_TRACE(length);
    const auto is = [&](const std::vector<int64_t>& clip, const at::Tensor& expected) {
      return close(at::tensor(clip), expected, 0);
    };
    EXPECT_TRUE(is(ClipSampler{kDense}.clip(length, nullptr), answers[i]["dense"].tensor()));
    EXPECT_TRUE(is(ClipSampler{kSparse}.clip(length, nullptr), answers[i]["sparse"].tensor()));
    EXPECT_TRUE(is(ClipSampler{kRawFrames}.clip(length, nullptr), answers[i]["raw"].tensor()));
    for (int segment = 0; segment < 5; ++segment) {
      EXPECT_TRUE(is(ClipSampler{kDense}.test_clip(length, segment, 5),
                     answers[i]["dense_test"].tensor()[segment]));
      EXPECT_TRUE(is(ClipSampler{kSparse}.test_clip(length, segment, 5),
                     answers[i]["sparse_test"].tensor()[segment]));
    }
    std::set<std::vector<int64_t>> drawn;
    for (int draw = 0; draw < 4000; ++draw) drawn.insert(ClipSampler{kDense}.clip(length, &rng));
    const at::Tensor possible = answers[i]["dense_draws"].tensor();
    ASSERT_EQ(drawn.size(), possible.size(0));
    for (int64_t row = 0; const auto& clip : drawn) EXPECT_TRUE(is(clip, possible[row++]));
  }
}

TEST(Clips, TestCropsAreResizedWithoutAntialiasing) {
  const Answer answer = ask_oracle("videos.crops", {{"size", 16}, {"count", 3}});
  const Image source = image_of(answer["source"].tensor());
  const std::vector<Image> crops = spread_crops(
      {{16, 16}, 1, Interpolation::kPlainBilinear},
      [&](const ChooseArea&) { return source.clone(); }, 3);
  for (size_t i = 0; i < 3; ++i)
    EXPECT_LE(distance(tensor_of(crops.at(i)), answer["crops"].items()[i].tensor()), 1.1);
}

TEST(Clips, AllFramesShareOneDrawAndEachRepeatHasItsOwn) {
  const TempDir folder;
  for (int frame = 1; frame <= 3; ++frame)
    save_image(folder / fmt::format("f{:02}.png", frame), noise_image({30, 20}, 0));
  const TrainTransform transform{
      .size = {8, 8}, .hflip = 0.5, .colors = {make_policy("rand-m7-n4-mstd0.5-inc1")}};
  // The list overstates the frames, and there are fewer than a clip has.
  const VideoDataset dataset({folder.path(), {"."}, {0}, {40}},
                             {{}, {.frames = 4}, FrameNames("f{:02d}.png", 1)}, transform, 2);
  const at::Tensor pixels = at::empty({2, 4, 8, 8, 3}, at::kByte);
  dataset.load(0, test_rng(0), {pixels.data_ptr<uint8_t>(), static_cast<size_t>(pixels.numel())});
  EXPECT_TRUE(pixels.equal(pixels.narrow(1, 0, 1).expand_as(pixels)));
  EXPECT_FALSE(pixels[0].equal(pixels[1]));
}

TEST(VideoList, IsReadAsPeopleSaveIt) {
  const SampleList list = parse_video_list(
      "\xef\xbb\xbfpath,label\r\nmy clip 2.mp4 3\r\n\r\n\"a, "
      "\"\"b\"\".mp4\",\"1\"\r\nc.avi\t0\r\n;;\r\nd.avi;4.0;\r\nframes/7  20, 2",
      "list");
  EXPECT_THAT(list.paths,
              ElementsAre("my clip 2.mp4", "a, \"b\".mp4", "c.avi", "d.avi", "frames/7"));
  EXPECT_THAT(list.labels, ElementsAre(3, 1, 0, 4, 2));
  EXPECT_THAT(list.frame_counts, ElementsAre(0, 0, 0, 0, 20));
  for (const char* text :
       {"a.mp4 0\nb.mp4 run", "a.mp4 0\nb.mp4", "a.mp4 0\nb.mp4 -1", "a 5 0\nb 0 1"}) {
    EXPECT_THAT(refusal([&] { parse_video_list(text, "list"); }), HasSubstr("list:2")) << text;
  }
}

TEST(VideoMae, LogitsMatchAnIndependentModelAndPretrainingCheckpointsLoad) {
  const Json small{{"width", 384},   {"depth", 12}, {"heads", 6},
                   {"hidden", 1536}, {"patch", 16}, {"source", {8, 14, 14}}};
  for (const auto& [frames, side, pool] :
       {std::tuple{16, 224, GlobalPool::kAvg}, {6, 80, GlobalPool::kToken}}) {
    Json arguments = small;
    arguments.update({{"shape", {frames, side, side}}, {"pool", name_of(pool)}});
    const Answer answer = ask_oracle("videos.logits", arguments);
    const auto model =
        find_model("videomae_small_patch16_224")
            .build({.num_classes = 7, .input = {side, side}, .pool = pool, .video = {frames}});
    copy_state(answer["weights"].tensors(), model->state_dict(), "the oracle");
    const at::NoGradGuard no_grad;
    EXPECT_TRUE(close(model->forward(answer["clips"].tensor()), answer["logits"].tensor(), 1e-5));
    const StateDict before = copy_to_host(model->state_dict());
    for (const auto& [name, tensor] : model->state_dict()) {
      if (name.starts_with("patch") || name.starts_with("blocks")) tensor.zero_();
    }
    copy_state(
        adapt_weights(answer["pretrained"].tensors(), *model, {.head_may_differ = true}).weights,
        model->state_dict(), "pre-training");
    EXPECT_TRUE(identical(model->state_dict(), before));
  }
}

}  // namespace
}  // namespace trainer::test
