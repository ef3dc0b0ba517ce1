#include "tools/init/starter.h"

#include "core/processor.h"
#include "device/device.h"
#include "resolve/translate.h"
#include "tools/init/data_profile.h"

namespace trainer {

ConfigFile starter_config(const Config& config, bool pretrained) {
  const DataProfile data = profile_data(config);
  const bool gpu = !select_device("auto", 0).is_cpu();
  const bool tiny = data.short_side <= 48;
  // Pretrained filters need some room, so small images are enlarged.
  const int size = pretrained
                       ? std::clamp(2 * data.short_side / 32 * 32, 64, 224)
                       : (tiny ? 32 : std::clamp(data.short_side / 32 * 32, 64, gpu ? 224 : 128));
  const char* model = pretrained
                          ? (gpu ? "resnet50.a1_in1k" : "resnet18.a1_in1k")
                          : (tiny && !gpu ? "resnet14" : (tiny ? "resnet18_cifar" : "resnet18"));
  const auto eighth = static_cast<int64_t>(std::bit_floor<uint64_t>(data.images / 8));
  const int64_t batch =
      std::min(std::clamp<int64_t>(eighth, 4, gpu || tiny ? 64 : 32), data.images);
  // Few images need more passes.
  const int64_t epochs = pretrained ? std::clamp<int64_t>(10'000 / data.images, 5, 20)
                                    : std::clamp<int64_t>(500'000 / data.images, 30, 100);
  ConfigFile file = begin_config(config, data, /*amp=*/gpu || processor().has_bfloat16, size);
  file.set("data_loader.batch_size", batch);
  if (data.imbalance >= 10) file.set("data_loader.class_balanced", true, data.describe_imbalance());
  const double side = are_shrunk(data, size) ? 3 * size : data.short_side;
  if (4 * side * side * static_cast<double>(data.images) < 2e9)
    file.set("data_loader.cache", "memory", "each image is decoded once");
  file.set("model.name", model, "`trainer models` lists the others");
  file.set("model.pretrained", pretrained,
           "true downloads ImageNet weights, and gives them a new head");
  file.set("augmentation.img_size", size);
  add_augmentation(file, task_of(config).labels);
  add_solver(file, pretrained ? 0.001 : 0.003, epochs, pretrained ? 1 : 3);
  return file;
}

}  // namespace trainer
