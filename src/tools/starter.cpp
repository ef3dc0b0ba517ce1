#include "trainer/tools/starter.h"

#include "config/yaml.h"
#include "core/processor.h"
#include "setup/translate.h"
#include "tools/data_profile.h"
#include "trainer/config/keys.h"
#include "trainer/core/text.h"
#include "trainer/device/device.h"

namespace trainer {
namespace {

std::string quoted_path(const fs::path& path) { return Json(to_valid_utf8(path.string())).dump(); }

std::string loader_lines(const DataProfile& data, int64_t batch, int size) {
  std::string lines = fmt::format("{}  batch_size: {}\n", data.pixel_lines, batch);
  if (data.imbalance >= 10)
    lines +=
        fmt::format("  class_balanced: true  # the largest class is {:.0f} times the smallest\n",
                    data.imbalance);
  const std::string shrink = shrink_line(data, size);
  lines += shrink;
  const double side = shrink.empty() ? data.short_side : 3 * size;
  if (4 * side * side * static_cast<double>(data.images) < 2e9)
    lines += "  cache: memory  # each image is decoded once\n";
  return lines;
}

}  // namespace

std::string data_lines(const Config& config) {
  const Config::DataLoader& loader = config.data_loader;
  std::string lines = fmt::format("  data_path: {}\n", quoted_path(loader.data_path));
  if (!loader.label_file.empty())
    lines += fmt::format("  label_file: {}\n", quoted_path(loader.label_file));
  for (const Key& key : all_keys()) {
    if (key.rule.has(Trait::kFindsLabels) && !config.has_default(key.name))
      lines += fmt::format("  {}: {}\n", key.leaf(), yaml_value(key.get(config)));
  }
  if (loader.holdout > 0)
    lines += fmt::format(
        "  holdout: {}  # there is no val split, so this share of each class is kept for scoring\n",
        loader.holdout);
  return lines;
}

std::string starter_config(const Config& config, bool pretrained) {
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
  return fmt::format(
      R"(# `trainer check --folder .` tries this out, and `trainer keys` lists every key.
task: {task}
seed: 1
amp: {amp}  # mixed precision, which pays on a GPU and on a CPU with bfloat16

data_loader:
{data}{loader}
model:
  name: {model}  # `trainer models` lists the others
  pretrained: {pretrained}  # true downloads ImageNet weights, and gives them a new head

augmentation:
  img_size: {size}
{augmentation}
solver:
  opt: adamw
  lr: {lr}
  weight_decay: 0.05
  sched: cosine
  sched_on_updates: true
  epochs: {epochs}
  warmup_epochs: {warmup}
  cooldown_epochs: 0
  checkpoint_hist: 1
)",
      fmt::arg("amp", gpu || processor().has_bfloat16), fmt::arg("data", data_lines(config)),
      fmt::arg("loader", loader_lines(data, batch, size)), fmt::arg("model", model),
      fmt::arg("pretrained", pretrained), fmt::arg("size", size), fmt::arg("task", config.task),
      fmt::arg("augmentation", augmentation_lines(data_spec(config).table.kind, tiny, pretrained)),
      fmt::arg("lr", pretrained ? 0.001 : 0.003), fmt::arg("epochs", epochs),
      fmt::arg("warmup", pretrained ? 1 : 3));
}

}  // namespace trainer
