#include "tools/data_profile.h"

#include <spdlog/spdlog.h>

#include "data/sample_exposure.h"
#include "setup/translate.h"
#include "tools/understood.h"
#include "trainer/core/system.h"
#include "trainer/core/text.h"
#include "trainer/data/survey.h"

namespace trainer {
namespace {

std::string pixel_lines(const Exposure& exposure) {
  std::string lines;
  if (const auto range = exposure.better_range())
    lines += fmt::format("  value_range: {}  # the samples that are black and white\n", *range);
  if (const auto color = exposure.better_background())
    lines +=
        fmt::format("  background: {}  # the shapes are only in the transparency\n", (*color)[0]);
  if (!lines.empty())
    spdlog::info("So that they do not come out blank: {}", trim(lines.substr(0, lines.find('#'))));
  return lines;
}

}  // namespace

DataProfile profile_data(const Config& config) {
  const auto [splits, test] = show_what_is_understood(config);
  const SampleList& train = splits.train.samples;
  const ClassNames& classes = splits.train.classes;
  const int64_t images = std::ssize(train.paths);
  const int64_t tried = std::min<int64_t>(images, 64);
  const ImageSource source(train, decode_options_of(config.data_loader));
  ThreadPool pool(usable_cores());
  const Stopwatch clock;
  const std::vector<FileFacts> files = survey(
      tried, [&](int64_t i) { return examine_image(source.decode(i * images / tried)); }, pool,
      [](int64_t) {});
  const double decode_seconds = clock.seconds() / static_cast<double>(tried);
  const int64_t scored = std::ssize(splits.val.paths) + (test ? std::ssize(test->paths) : 0);
  const int side = short_sides(files)[1];
  if (side == 0)
    throw InputError("the images are unreadable, such as {}: {}", train.name(0), files[0].failure);
  spdlog::info("The images have about {} pixels on the short side", side);
  const std::string pixels = pixel_lines(exposure_of(train, decode_options_of(config.data_loader)));
  if (train.rows) return {images, scored, side, decode_seconds, 1, pixels};
  const auto [fewest, most] = std::ranges::minmax(class_sizes(train, classes.size()));
  return {images,
          scored,
          side,
          decode_seconds,
          static_cast<double>(most) / static_cast<double>(std::max<int64_t>(fewest, 1)),
          pixels};
}

std::string shrink_line(const DataProfile& data, int size) {
  if (data.short_side < 4 * size) return "";
  return fmt::format("  shrink_to: {}  # large photos are decoded at a fraction of their size\n",
                     2 * size);
}

std::string whole_picture_lines(LabelKind labels) {
  if (labels == LabelKind::kClass) return "";
  return "  crop_mode: squash  # the label may be about any part of the picture\n  crop_pct: 1.0\n";
}

// A crop that leaves an object out, or a mirror that moves it, would make such labels wrong.
std::string augmentation_lines(LabelKind labels, bool tiny, bool pretrained) {
  if (labels == LabelKind::kClass) {
    return fmt::format(
        "  scale: [{}, 1.0]  # the share of the picture that a random crop keeps\n"
        "  hflip: 0.5  # 0 if a mirror image is of another class\n  {}\n",
        tiny ? 0.7 : 0.5, pretrained ? "color_jitter: 0.1" : "aa: trivial  # TrivialAugment");
  }
  const std::string whole = whole_picture_lines(labels);
  if (labels == LabelKind::kNumbers)
    return whole +
           "  no_aug: true  # crops, flips and colours may change what is measured; if they do "
           "not, take this out\n";
  return whole +
         "  scale: [0.85, 1.0]  # the share of the picture that a random crop keeps\n"
         "  hflip: 0.5  # 0 if a mirror image has other tags\n  color_jitter: 0.1\n";
}

}  // namespace trainer
