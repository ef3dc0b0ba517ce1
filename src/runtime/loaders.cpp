#include "runtime/loaders.h"

#include "core/system.h"
#include "core/text.h"
#include "dataset/split/splitting.h"

namespace trainer {
namespace {

// Names a cache's contents. Later options are named only when set, so that stored caches stay
// valid.
std::string describe_pixels(const SampleList& images, const DecodeOptions& decode) {
  std::string text = fmt::format("{}, EXIF {}, shrunk to {}, up to {} pixels", fingerprint(images),
                                 decode.exif_orientation, decode.shrink_to, decode.max_pixels);
  if (decode.value_range) text += fmt::format(", values {}", *decode.value_range);
  if (decode.background) text += fmt::format(", over {}", *decode.background);
  const auto was_misread = [](const std::string& path) {
    const std::string name = to_lower(path);
    return name.ends_with(".gif") || name.ends_with(".tif") || name.ends_with(".tiff");
  };
  return std::ranges::any_of(images.paths, was_misread) ? text + ", with bands and palettes" : text;
}

std::optional<CacheOptions> cache_options(const LoaderSpec& spec, const Runtime& runtime,
                                          const SampleList& images, std::string_view use) {
  if (spec.cache == CacheKind::kUnset) return std::nullopt;
  CacheOptions options{.budget = spec.cache_bytes,
                       .contents = describe_pixels(images, spec.decode)};
  options.temporary = spec.cache == CacheKind::kMemory;
  if (options.temporary && runtime.group.size() == 1) return options;
  // The file is per host, since a file on a network is not shared memory.
  options.file =
      (options.temporary ? shared_memory_folder() : spec.cache_folder) /
      fmt::format("{}-{}-{:08x}.pixels", use, host_name(), checksum(images.root.string()));
  return options;
}

std::shared_ptr<const ImageSource> image_source(const LoaderSpec& spec, const Runtime& runtime,
                                                SampleList images, std::string_view use) {
  const std::optional<CacheOptions> cache = cache_options(spec, runtime, images, use);
  auto source = std::make_shared<ImageSource>(std::move(images), spec.decode, cache);
  if (runtime.group.size() > 1) {
    // Once all ranks have the file open it needs no name, and then goes however they end.
    runtime.group.sum(at::zeros(1));
    if (std::error_code gone; cache && cache->temporary) fs::remove(cache->file, gone);
  }
  return source;
}

Loader scoring_loader(const LoaderSpec& spec, Runtime& runtime,
                      std::shared_ptr<const Dataset> dataset) {
  return {
      std::move(dataset), runtime.loader_threads, {.device = runtime.device}, spec.max_unreadable};
}

std::shared_ptr<const Dataset> training_dataset(const LoaderSpec& spec, const Runtime& runtime,
                                                SampleList samples) {
  const TrainTransform& augmented = spec.train;
  if (spec.video)
    return std::make_shared<VideoDataset>(std::move(samples), *spec.video, augmented,
                                          spec.clips_per_decode);
  const auto images = image_source(spec, runtime, std::move(samples), "train");
  if (spec.augments) return std::make_shared<ImageDataset>(images, augmented);
  const EvalTransform plain{augmented.size, 1,
                            augmented.canvas.interpolation.value_or(Interpolation::kBilinear),
                            augmented.mode, augmented.canvas.fill};
  return std::make_shared<ImageDataset>(images, plain);
}

}  // namespace

Sampling sampling_of(const LoaderSpec& spec, const SampleList& train) {
  Sampling result{.repeats = spec.repeats};
  if (!spec.balanced) return result;
  std::map<int32_t, std::vector<int64_t>> members;
  for (int64_t i = 0; const int32_t stratum : strata_of(train)) members[stratum].push_back(i++);
  for (auto& [stratum, indices] : members) result.classes.push_back(std::move(indices));
  if (train.rows && result.classes.size() == 1) result.classes.clear();
  return result;
}

CollateOptions collate_options_for(const LoaderSpec& spec, at::Device device) {
  CollateOptions options = spec.collate;
  options.device = device;
  options.mix_on_device = !device.is_cpu();
  return options;
}

Loader training_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples) {
  return {training_dataset(spec, runtime, std::move(samples)), runtime.loader_threads,
          collate_options_for(spec, runtime.device), spec.max_unreadable};
}

Loader evaluation_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples) {
  if (spec.video) {
    return scoring_loader(
        spec, runtime,
        std::make_shared<VideoDataset>(std::move(samples), *spec.video, VideoViews{spec.eval}));
  }
  return scoring_loader(spec, runtime,
                        std::make_shared<ImageDataset>(
                            image_source(spec, runtime, std::move(samples), "val"), spec.eval));
}

Loader test_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples) {
  if (spec.video) {
    const VideoViews views{spec.eval, spec.test_segments, spec.test_crops};
    return scoring_loader(spec, runtime,
                          std::make_shared<VideoDataset>(std::move(samples), *spec.video, views));
  }
  return scoring_loader(
      spec, runtime,
      std::make_shared<ImageDataset>(std::make_shared<ImageSource>(std::move(samples), spec.decode),
                                     spec.eval));
}

Loader keyed_view_loader(const LoaderSpec& spec, Runtime& runtime, SampleList samples, int view,
                         Size size) {
  return {
      std::make_shared<ImageDataset>(std::make_shared<ImageSource>(std::move(samples), spec.decode),
                                     spec.train.at_size(size)),
      runtime.loader_threads,
      {.device = runtime.device, .keyed = {spec.collate.keyed.count, view}},
      spec.max_unreadable};
}

int64_t evaluation_batch(const Runtime& runtime, const Dataset& dataset) {
  return std::max(runtime.chosen().evaluation_views / dataset.views(), 1);
}

}  // namespace trainer
