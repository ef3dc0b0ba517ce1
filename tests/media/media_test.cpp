#include <zlib.h>

#include "media/decode.h"
#include "support/paths.h"
#include "support/process.h"
#include "trainer/media/resize.h"

namespace trainer::test {
namespace {

Rect random_area(Size size, Rng& rng) {
  const int width = rng.between(1, size.width);
  const int height = rng.between(1, size.height);
  return {rng.between(0, size.width - width), rng.between(0, size.height - height), width, height};
}

std::string encoded(const Image& image, const std::string& name) {
  const TempDir folder;
  save_image(folder / name, image);
  return read_text(folder / name);
}

TEST(Decode, EveryFormatAndEveryCropOfItHasPillowsPixels) {
  const TempDir folder;
  Rng rng = test_rng(1);
  for (const auto& [name, expected] :
       ask_oracle("pixels.formats", {{"folder", folder.path()}}).tensors()) {
    const std::string bytes = read_text(folder / name);
    const Image whole = image_of(expected);
    ASSERT_EQ(distance(tensor_of(decode_image(bytes)), expected), 0) << name;
    for (int i = 0; i < 100; ++i) {
      const Rect area = random_area(whole.size(), rng);
      const Image crop = decode_image(bytes, {}, [&](Size) { return area; });
      ASSERT_EQ(distance(tensor_of(crop), tensor_of(whole.crop(area))), 0)
          << name << " at " << area.x << "," << area.y << " " << area.width << "x" << area.height;
    }
  }
  const Image unturned =
      decode_image(read_text(folder / "turned-6.jpg"), {.exif_orientation = false});
  EXPECT_EQ(distance(tensor_of(unturned), tensor_of(decode_image(read_text(folder / "420.jpg")))),
            0);
}

TEST(Decode, OddFilesHaveThePixelsThatAPersonSees) {
  const TempDir folder;
  for (const auto& [name, expected] :
       ask_oracle("pixels.odd_formats", {{"folder", folder.path()}}).tensors())
    EXPECT_EQ(distance(tensor_of(decode_image(read_text(folder / name))), expected), 0) << name;

  const at::Tensor blended =
      ask_oracle("pixels.over_a_background", {{"folder", folder.path()}}).tensor();
  for (const char* name : {"a.png", "a.tif", "a.webp"})
    EXPECT_LE(distance(tensor_of(decode_image(read_text(folder / name),
                                              {.background = Color{250, 120, 0}})),
                       blended),
              1)
        << name;

  const Image stretched = decode_image(encoded(Image({2, 2}, {10, 15, 99}), "a.png"),
                                       {.value_range = std::array{10.0, 35.0}});
  EXPECT_THAT(stretched.bytes().first(3), ElementsAre(0, 51, 255));
}

TEST(Decode, ReadsAvifAndJpegXl) {
  if (*kFfmpeg == '\0') GTEST_SKIP() << "no ffmpeg";
  const TempDir folder;
  const Image image = noise_image({40, 24}, 1);
  save_image(folder / "a.png", image);
  for (const Words& lossless : {Words{"-crf", "0", "-pix_fmt", "gbrp", folder / "a.avif"},
                                Words{"-distance", "0", folder / "a.jxl"}}) {
    ASSERT_TRUE(ended(run(Words{kFfmpeg, "-i", folder / "a.png"} + lossless), 0));
    EXPECT_EQ(distance(tensor_of(decode_image(read_text(lossless.back()))), tensor_of(image)), 0)
        << lossless.back();
  }
}

TEST(Decode, XmpTurnsAPictureAsInPillow) {
  const TempDir folder;
  const StateDict upright =
      ask_oracle("downloads.turned_pictures", {{"folder", folder.path()}}).tensors();
  ASSERT_EQ(upright.size(), 17);
  for (const auto& [name, expected] : upright) {
    const std::string bytes = read_text(folder / name);
    EXPECT_EQ(distance(tensor_of(decode_image(bytes)), expected), 0) << name;
    EXPECT_EQ(decode_image(bytes, {.exif_orientation = false}).width(), 60) << name;
  }
}

// Pillow 13 and pillow-heif saved one picture with each of EXIF's orientations, and decoded those
// files to the PNG files. Only 1.heic has subsampled colours, which libheif's releases turn
// differently.
void expect_upright_samples(const std::string& extension) {
  const fs::path samples = fs::path(kSourceRoot) / "tests/media/samples";
  const Image all = decode_image(read_text(samples / (extension + ".png")));
  for (int code = 1; code <= 8; ++code) {
    const std::string bytes = read_text(samples / fmt::format("{}.{}", code, extension));
    const Image expected = all.crop({15 * (code - 1), 0, code < 5 ? 15 : 9, code < 5 ? 9 : 15});
    for (const DecodeOptions& options : {DecodeOptions{}, {.background = Color{}}})
      EXPECT_LE(distance(tensor_of(decode_image(bytes, options)), tensor_of(expected)), 1) << code;
    EXPECT_THAT(refusal([&] { decode_image(bytes, {.max_pixels = 99}); }), HasSubstr("max_pixels"));
    EXPECT_THAT(refusal([&] { decode_image(bytes.substr(0, 300)); }), HasSubstr("damaged"));
  }
}

TEST(Decode, AvifIsUprightAsItsBoxesSay) { expect_upright_samples("avif"); }

TEST(Decode, HeicIsUprightAsItsBoxesSay) {
  if (!kReadsHeic) GTEST_SKIP() << "built without libheif";
  expect_upright_samples("heic");
}

TEST(Decode, ATiffsPagesAreChannelsOrRefused) {
  const TempDir folder;
  const at::Tensor expected =
      ask_oracle("downloads.paged_tiffs", {{"folder", folder.path()}}).tensor();
  for (const char* name : {"channels.tif", "pyramid.tif"})
    EXPECT_EQ(distance(tensor_of(decode_image(read_text(folder / name))), expected), 0) << name;
  EXPECT_THAT(refusal([&] { decode_image(read_text(folder / "stack.tif")); }),
              HasSubstr("stack of pages"));
}

TEST(Decode, ARangeForDeeperSamplesLeavesEightBitsAlone) {
  for (const char* name : {"a.png", "a.jpg"}) {
    const std::string bytes = encoded(noise_image({8, 8}, 1), name);
    for (const std::array<double, 2> range : {std::array{0.0, 4095.0}, {-3.0, 40.0}, {0.0, 0.25}})
      EXPECT_EQ(distance(tensor_of(decode_image(bytes, {.value_range = range})),
                         tensor_of(decode_image(bytes))),
                0);
  }
}

TEST(Decode, LibrariesPrintNoWarnings) {
  std::string png = encoded(noise_image({4, 4}, 1), "a.png");
  png.insert(33, std::string("\0\0\0\1tEXta\0\0\0\0", 13));  // with a wrong checksum
  testing::internal::CaptureStderr();
  EXPECT_EQ(decode_image(png).width(), 4);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Decode, AShrunkJpegAndEveryCropOfItHasThePixelsOfPillowsDraft) {
  const TempDir folder;
  Rng rng = test_rng(3);
  for (const auto& [side, expected] :
       ask_oracle("pixels.drafts", {{"file", folder / "a.jpg"}}).tensors()) {
    const DecodeOptions options{.shrink_to = std::stoi(side)};
    const Image whole = image_of(expected);
    ASSERT_EQ(distance(tensor_of(decode_image(read_text(folder / "a.jpg"), options)), expected), 0)
        << side;
    for (int i = 0; i < 50; ++i) {
      const Rect area = random_area(whole.size(), rng);
      const Image crop =
          decode_image(read_text(folder / "a.jpg"), options, [&](Size) { return area; });
      ASSERT_EQ(distance(tensor_of(crop), tensor_of(whole.crop(area))), 0) << side;
    }
  }
  EXPECT_EQ(decode_image(encoded(noise_image({101, 50}, 1), "a.png"), {.shrink_to = 12}).size(),
            (Size{26, 13}));
}

TEST(Decode, SaysWhatIsWrongWithABadFile) {
  const std::string jpeg = encoded(noise_image({200, 200}, 1), "a.jpg");
  const auto top_corner = [](Size) { return Rect{0, 0, 8, 8}; };
  EXPECT_THAT(refusal([] { decode_image(""); }), HasSubstr("empty"));
  EXPECT_THAT(refusal([] { decode_image("<html>404</html>"); }), HasSubstr("not an image"));
  EXPECT_THAT(refusal([&] { decode_image(jpeg.substr(0, jpeg.size() / 2), {}, top_corner); }),
              HasSubstr("truncated"));
  EXPECT_EQ(decode_image(jpeg + "a trailer, as cameras add").size(), (Size{200, 200}));
  EXPECT_THAT(refusal([&] { decode_image(jpeg, {.max_pixels = 100}); }), HasSubstr("200x200"));

  std::string png = encoded(noise_image({4, 4}, 1), "a.png");
  png.replace(16, 8, std::string("\0\0\xea\x60\0\0\xea\x60", 8));
  const uLong checksum = crc32(0, reinterpret_cast<const Bytef*>(&png[12]), 17);
  for (int i = 0; i < 4; ++i) png[32 - i] = static_cast<char>(checksum >> 8 * i);
  EXPECT_THAT(refusal([&] { decode_image(png); }),
              AllOf(HasSubstr("60000x60000"), HasSubstr("max_pixels")));
}

TEST(Decode, ThePixelLimitComesBeforeThePixelsInEveryFormat) {
  for (const char* name : {"a.bmp", "a.tiff", "a.webp"}) {
    const std::string bytes = encoded(noise_image({300, 200}, 1), name);
    EXPECT_THAT(refusal([&] { decode_image(bytes, {.max_pixels = 59999}); }), HasSubstr("300x200"))
        << name;
    EXPECT_EQ(decode_image(bytes, {.max_pixels = 60000}).width(), 300);
  }
  // Had the decoder gone on, it would have found the pixels missing.
  std::string bmp = encoded(noise_image({4, 4}, 1), "a.bmp");
  bmp.replace(18, 8, std::string("\x98\x3a\0\0\x98\x3a\0\0", 8));
  EXPECT_THAT(refusal([&] { decode_image(bmp); }), HasSubstr("15000x15000"));
}

TEST(Decode, FiftyMegapixelsJustWork) {
  Image large({8660, 5774}, {0, 0, 0});
  large.fill({8660 - 64, 5774 - 64, 64, 64}, {200, 200, 200});
  const Image corner = decode_image(encoded(large, "a.jpg"), {}, [](Size size) {
    return Rect{size.width - 9, size.height - 7, 9, 7};
  });
  EXPECT_LE(distance(tensor_of(corner), at::full({7, 9, 3}, 200)), 2);
}

TEST(Resize, TheFastKernelAndAnyWindowGiveThePortableKernelsBytes) {
  Rng rng = test_rng(2);
  for (int i = 0; i < 300; ++i) {
    const Image source = noise_image({rng.between(1, 150), rng.between(1, 150)}, i);
    const Size size{rng.between(1, 70), rng.between(1, 70)};
    const Rect window = random_area(size, rng);
    const auto filter = i % 2 == 0 ? Interpolation::kBicubic : Interpolation::kBilinear;
    const Image whole = resize(source, size, Rect::whole(size), filter, ResizeKernel::kPortable);
    ASSERT_EQ(
        distance(tensor_of(resize(source, size, window, filter)), tensor_of(whole.crop(window))), 0)
        << i;
  }
}

}  // namespace
}  // namespace trainer::test
