#include "media/video.h"
#include "support/paths.h"
#include "support/process.h"

namespace trainer::test {
namespace {

class VideoFiles : public testing::Test {
 protected:
  static void ffmpeg(const Words& arguments) {
    ASSERT_TRUE(ended(run(Words{kFfmpeg, "-v", "error", "-y"} + arguments), 0));
  }

  /// A moving test pattern, whose width is no multiple of 8.
  fs::path encode(const std::string& name, const Words& options, int frames = 50) const {
    ffmpeg(
        Words{"-f", "lavfi", "-i", "testsrc2=s=76x48:r=25", "-frames:v", std::to_string(frames)} +
        options + Words{folder_ / name});
    return folder_ / name;
  }

  /// All frames, as FFmpeg's own program decodes them from the start.
  at::Tensor sequential(const fs::path& file, Size size) const {
    ffmpeg({"-i", file, "-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo",
            folder_ / "raw"});
    std::string bytes = read_text(folder_ / "raw");
    return at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte)
        .clone()
        .view({-1, size.height, size.width, 3});
  }

  static at::Tensor frames_of(VideoReader& reader, const std::vector<int64_t>& indices) {
    std::vector<at::Tensor> frames(indices.size());
    reader.read(indices, [&](size_t position, const LazyImage& frame) {
      frames[position] = tensor_of(frame(Rect::whole));
    });
    return at::stack(frames);
  }

  void expect_as_sequential(const fs::path& file) const {
    SCOPED_TRACE(file.filename());
    VideoReader reader(file, 1 << 20);
    const at::Tensor first = frames_of(reader, {0});
    const at::Tensor all =
        sequential(file, {static_cast<int>(first.size(2)), static_cast<int>(first.size(1))});
    ASSERT_EQ(reader.frame_count(), all.size(0));
    Rng rng = test_rng(0);
    for (int trial = 0; trial < 20; ++trial) {
      std::vector<int64_t> indices{trial == 0 ? all.size(0) - 1 : rng.below(all.size(0))};
      while (rng.chance(0.8)) indices.push_back(rng.below(all.size(0)));
      ASSERT_LE(distance(frames_of(reader, indices), all.index_select(0, at::tensor(indices))), 3)
          << fmt::format("{}", indices);
    }
  }

  const TempDir folder_;
};

TEST_F(VideoFiles, SeekingGivesTheFramesOfSequentialDecoding) {
  const Words b_frames{"-c:v", "mpeg4", "-bf", "2", "-g", "9"};
  const Words uneven{"-vf", "setpts=N*N/4+N", "-fps_mode", "vfr"};
  const std::map<std::string, Words> files{
      {"b-frames.mp4", b_frames},
      {"b-frames.avi", b_frames},
      {"open-gop.ts", {"-c:v", "mpeg2video", "-bf", "2", "-g", "9"}},
      {"h264.mp4", {"-c:v", "libopenh264", "-g", "12"}},
      {"vp8.webm", {"-c:v", "libvpx", "-g", "12"}},
      {"vp9.webm", {"-c:v", "libvpx-vp9", "-g", "12"}},
      {"uneven.mkv", b_frames + uneven},
      {"full-range.avi", {"-c:v", "mjpeg"}},
      {"bt709.webm",
       {"-c:v", "libvpx-vp9", "-vf", "scale=out_color_matrix=bt709:out_range=pc", "-colorspace",
        "bt709", "-color_range", "pc"}}};
  for (const auto& [name, options] : files) expect_as_sequential(encode(name, options));

  // Our FFmpeg cannot write H.264 with B-frames. This is the same pattern, from
  // x264 --open-gop --keyint 13 --b-adapt 0 --bframes 3 --crf 30.
  expect_as_sequential(fs::path(kSourceRoot) / "tests/video/samples/x264-open-gop.mkv");

  // A cut without re-encoding hides its first frames behind an edit list.
  ffmpeg({"-ss", "0.2", "-i", folder_ / "h264.mp4", "-c", "copy", folder_ / "cut.mp4"});
  expect_as_sequential(folder_ / "cut.mp4");
}

TEST_F(VideoFiles, RotationTagsAreApplied) {
  const fs::path plain = encode("plain.mp4", {"-c:v", "mpeg4"}, 3);
  VideoReader unturned(plain, 1 << 20);
  const at::Tensor stored = frames_of(unturned, {1});
  for (const int quarters : {1, 2, 3}) {
    ffmpeg({"-display_rotation", std::to_string(90 * quarters), "-i", plain, "-c", "copy",
            folder_ / "turned.mov"});
    VideoReader reader(folder_ / "turned.mov", 1 << 20);
    EXPECT_TRUE(frames_of(reader, {1}).equal(stored.rot90(quarters, {1, 2}))) << quarters;
  }
}

TEST_F(VideoFiles, AHeaderThatOverstatesTheLengthIsNotBelieved) {
  const std::string whole =
      read_text(encode("a.mp4", {"-c:v", "mpeg4", "-g", "5", "-movflags", "faststart"}));
  write_text(folder_ / "half.mp4", whole.substr(0, whole.size() / 2));
  VideoReader reader(folder_ / "half.mp4", 1 << 20);
  EXPECT_THAT(reader.frame_count(), AllOf(testing::Gt(15), testing::Lt(30)));
  EXPECT_EQ(frames_of(reader, {0, reader.frame_count() - 1}).size(0), 2);
}

TEST_F(VideoFiles, OnlyTheNeededPartOfALongOneIsDecoded) {
  VideoReader reader(encode("long.mp4", {"-c:v", "mpeg4", "-g", "10"}, 3000), 1 << 20);
  frames_of(reader, {5, 1505, 2995});
  EXPECT_THAT(reader.decoded(), AllOf(testing::Ge(3 * 6), testing::Le(3 * 7)));
}

TEST_F(VideoFiles, BadOnesSayWhyAndPlaylistsAreNotFollowed) {
  ffmpeg({"-f", "lavfi", "-i", "sine=d=0.2", folder_ / "audio.mp4"});
  const fs::path good = encode("good.ts", {"-c:v", "mpeg2video"});
  write_text(folder_ / "empty.mp4", "");
  write_text(folder_ / "concat.mp4", "ffconcat version 1.0\nfile good.ts\n");
  write_text(folder_ / "list.m3u8",
             "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\ngood.ts\n#EXT-X-ENDLIST\n");
  const std::map<fs::path, const char*> reasons{
      {folder_ / "audio.mp4", "no video stream"},  {folder_ / "empty.mp4", "it is empty"},
      {folder_ / "absent.mp4", "No such file"},    {folder_ / "concat.mp4", "not a video file"},
      {folder_ / "list.m3u8", "not a video file"}, {"concat:" + good.string(), "No such file"}};
  for (const auto& [file, reason] : reasons)
    EXPECT_THAT(refusal([&] { VideoReader(file, 1 << 20); }), HasSubstr(reason)) << file;
  EXPECT_THAT(refusal([&] { VideoReader(good, 100); }), HasSubstr("max_pixels"));
}

}  // namespace
}  // namespace trainer::test
