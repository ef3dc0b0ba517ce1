#include "loader/video_dataset.h"

#include "core/error.h"
#include "core/faults.h"
#include "core/folders.h"
#include "core/text.h"
#include "media/video.h"

namespace trainer {

FrameNames::FrameNames(std::string_view pattern, int first_number) : first_number_(first_number) {
  const size_t open = pattern.find('{');
  const size_t close = pattern.find('}', open);
  std::optional<int> digits;
  if (close != std::string_view::npos) {
    std::string_view format = pattern.substr(open + 1, close - open - 1);
    if (format.ends_with('d')) format.remove_suffix(1);
    if (format.empty() || format == ":") digits = 0;
    if (format.starts_with(":0")) digits = parse_number<int>(format.substr(1));
  }
  if (!digits || *digits > 32)
    throw InputError("found '{}', expected a name such as img_{{:05}}.jpg or {{}}.png", pattern);
  before_ = pattern.substr(0, open);
  after_ = pattern.substr(close + 1);
  digits_ = *digits;
}

std::string FrameNames::operator()(int64_t frame) const {
  return fmt::format("{}{:0{}}{}", before_, frame + first_number_, digits_, after_);
}

VideoDataset::VideoDataset(SampleList videos, VideoOptions options, const VideoViews& views)
    : videos_(std::move(videos)),
      options_(std::move(options)),
      frame_size_(views.transform.size),
      segments_(views.segments),
      crops_(views.crops),
      crop_([views](const LazyImage& frame, Rng) {
        return spread_crops(views.transform, frame, views.crops);
      }) {}

VideoDataset::VideoDataset(SampleList videos, VideoOptions options, const TrainTransform& transform,
                           int repeats)
    : videos_(std::move(videos)),
      options_(std::move(options)),
      frame_size_(transform.size),
      training_(true),
      crops_(repeats),
      crop_([transform, repeats](const LazyImage& frame, Rng rng) {
        std::vector<Image> crops;
        crops.reserve(repeats);
        for (int i = 0; i < repeats; ++i)
          crops.push_back(std::move(
              transform(frame, Rng(static_cast<int64_t>(rng.bits()), Purpose::kSample))[0]));
        return crops;
      }) {}

std::vector<int64_t> VideoDataset::choose_frames(const ClipSampler& sampler, int64_t length,
                                                 Rng& rng) const {
  if (segments_ == 0) return sampler.clip(length, training_ ? &rng : nullptr);
  std::vector<int64_t> all;
  for (int segment = 0; segment < segments_; ++segment)
    std::ranges::copy(sampler.test_clip(length, segment, segments_), std::back_inserter(all));
  return all;
}

void VideoDataset::load(int64_t index, Rng rng, std::span<uint8_t> pixels) const {
  // Each frame gets a copy of the same generator, and so the same draws.
  const auto place = [&](size_t position, const LazyImage& frame) {
    size_t slot = position / frames() * crops_ * frames() + position % frames();
    for (const Image& crop : crop_(frame, rng)) {
      std::ranges::copy(crop.bytes(), pixels.subspan(slot * crop.bytes().size()).begin());
      slot += frames();
    }
  };
  const int64_t listed_frames = videos_.frame_counts.empty() ? 0 : videos_.frame_counts[index];
  if (listed_frames == 0) {
    return retry_faults([&, fresh = rng] {
      rng = fresh;
      rethrowing_bad_alloc([&] {
        VideoReader reader(name(index), options_.decode.max_pixels);
        reader.read(choose_frames(options_.sampler, reader.frame_count(), rng), place);
      });
    });
  }

  const auto file_of = [&](int64_t frame) {
    return fs::path(name(index)) / options_.frame_names(frame);
  };
  // A list may overstate the count. The first frame is taken for granted, so that it is reported.
  int64_t length = listed_frames;
  if (!is_file(file_of(length - 1))) {
    for (length = 1; is_file(file_of(length));) ++length;
  }
  const std::vector<int64_t> chosen =
      choose_frames({ClipSampler::Kind::kRawFrames, frames()}, length, rng);
  for (size_t position = 0; position < chosen.size(); ++position) {
    const std::string file = read_file(file_of(chosen[position]), kMaxImageFileBytes);
    place(position,
          [&](const ChooseArea& choose) { return decode_image(file, options_.decode, choose); });
  }
}

}  // namespace trainer
