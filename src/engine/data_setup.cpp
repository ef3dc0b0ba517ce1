#include "trainer/engine/data_setup.h"

#include <spdlog/spdlog.h>

#include "trainer/core/system.h"
#include "trainer/engine/options.h"

namespace trainer {

namespace {

std::optional<CacheOptions> cache_options(const Config& config, const Runtime& runtime,
                                          const SampleList& images, std::string_view use) {
  const Config::DataLoader& loader = config.data_loader;
  if (loader.cache == CacheKind::kUnset) return std::nullopt;
  CacheOptions options{
      .budget = std::llround(loader.cache_gb * (1 << 30)),
      .contents = fmt::format("{}, EXIF {}, shrunk to {}, up to {} pixels", fingerprint(images),
                              loader.exif_orientation, loader.shrink_to, loader.max_pixels)};
  options.temporary = loader.cache == CacheKind::kMemory;
  if (options.temporary && runtime.group.size() == 1) return options;
  const fs::path on_disk = loader.cache_dir.empty() ? config.folder / "cache" : loader.cache_dir;
  // By host, since a file on a network is no shared memory.
  options.file =
      (options.temporary ? shared_memory_folder() : on_disk) /
      fmt::format("{}-{}-{:08x}.pixels", use, host_name(), checksum(images.root.string()));
  return options;
}

std::shared_ptr<const ImageSource> image_source(const Config& config, const Runtime& runtime,
                                                SampleList images, std::string_view use) {
  const std::optional<CacheOptions> cache = cache_options(config, runtime, images, use);
  return std::make_shared<ImageSource>(std::move(images), decode_options(config), cache);
}

Loader scoring_loader(const Config& config, Runtime& runtime,
                      std::shared_ptr<const Dataset> dataset) {
  return {std::move(dataset),
          runtime.loader_threads,
          {.device = runtime.device},
          config.data_loader.max_unreadable};
}

std::shared_ptr<const Dataset> training_dataset(const Config& config, const Runtime& runtime,
                                                SampleList samples) {
  const TrainTransform augmented = train_transform(config);
  if (config.is_video())
    return std::make_shared<VideoDataset>(std::move(samples), video_options(config), augmented,
                                          config.video.num_sample);
  const auto images = image_source(config, runtime, std::move(samples), "train");
  if (!config.augmentation.no_aug) return std::make_shared<ImageDataset>(images, augmented);
  const EvalTransform plain{augmented.size, 1,
                            augmented.canvas.interpolation.value_or(Interpolation::kBilinear),
                            augmented.mode, augmented.canvas.fill};
  return std::make_shared<ImageDataset>(images, plain);
}

}  // namespace

void settle_num_classes(Config& config, const ClassNames& classes) {
  int& outputs = config.model.num_classes;
  const auto found = static_cast<int>(classes.size());
  if (outputs == 0) outputs = found;
  if (outputs < found) {
    config.refuse("model.num_classes", "the model has {} outputs, but the data has {} classes",
                  outputs, found);
  }
  if (outputs > found) {
    spdlog::warn("{}: the model has {} outputs, but the data has only {} classes",
                 config.locate("model.num_classes"), outputs, found);
  }
}

void settle_class_weights(Config& config, const SampleList& train) {
  std::vector<double>& weights = config.loss.class_weights;
  const int classes = config.model.num_classes;
  if (std::exchange(config.loss.balanced_weights, false)) {
    weights.assign(classes, 0);
    for (const int32_t label : train.labels) ++weights[label];
    const auto present = classes - std::ranges::count(weights, 0);
    const double mean_size =
        static_cast<double>(train.labels.size()) / static_cast<double>(present);
    for (double& weight : weights) weight = weight > 0 ? mean_size / weight : 0;
  }
  if (!weights.empty() && std::ssize(weights) != classes) {
    config.refuse("loss.class_weights", "found {} weights, but the model has {} classes",
                  weights.size(), classes);
  }
}

BatchLayout checked_layout(const Config& config, const Group& group, int64_t samples) {
  const BatchLayout layout{config.data_loader.batch_size, group.rank(), group.size(),
                           config.solver.grad_accum_steps};
  if (samples < layout.global_batch()) {
    config.refuse("data_loader.batch_size",
                  "one update takes {} images ({} x {} ranks x {} accumulation steps), "
                  "but there are only {} training images; lower it",
                  layout.global_batch(), layout.batch_size, layout.ranks, layout.accumulation,
                  samples);
  }
  return layout;
}

Sampling sampling(const Config& config, const SampleList& train) {
  Sampling result{.repeats = std::max(config.augmentation.aug_repeats, 1)};
  if (!config.data_loader.class_balanced) return result;
  result.classes.resize(config.model.num_classes);
  for (int64_t i = 0; i < std::ssize(train.labels); ++i)
    result.classes[train.labels[i]].push_back(i);
  std::erase_if(result.classes, [](const auto& members) { return members.empty(); });
  return result;
}

Loader training_loader(const Config& config, Runtime& runtime, SampleList images) {
  return {training_dataset(config, runtime, std::move(images)), runtime.loader_threads,
          training_collate_options(config, runtime.device), config.data_loader.max_unreadable};
}

Loader evaluation_loader(const Config& config, Runtime& runtime, SampleList images) {
  const EvalTransform transform = eval_transform(config);
  if (config.is_video())
    return scoring_loader(config, runtime,
                          std::make_shared<VideoDataset>(std::move(images), video_options(config),
                                                         VideoViews{transform}));
  return scoring_loader(config, runtime,
                        std::make_shared<ImageDataset>(
                            image_source(config, runtime, std::move(images), "val"), transform));
}

Loader test_loader(const Config& config, Runtime& runtime, SampleList videos) {
  if (!config.is_video()) return evaluation_loader(config, runtime, std::move(videos));
  const VideoViews views{eval_transform(config), config.video.test_num_segment,
                         config.video.test_num_crop};
  return scoring_loader(
      config, runtime,
      std::make_shared<VideoDataset>(std::move(videos), video_options(config), views));
}

}  // namespace trainer
