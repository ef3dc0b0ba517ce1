#include <spdlog/spdlog.h>

#include "cli/commands.h"
#include "trainer/data/demo.h"

namespace trainer::cli {
namespace {

constexpr std::string_view kDemoConfig =
    R"(# Six shapes in random colours and poses. Guessing scores 17%.
# `trainer keys` lists every key; section.key=value on the command line overrides one.
seed: 1

data_loader:
  data_path: data  # holds train/<class>/ and val/<class>/
  batch_size: 32
  vbatch_size: 200

model:
  name: resnet8  # `trainer models` lists the others

augmentation:
  img_size: 32
  scale: [0.7, 1.0]  # a crop keeps at least 70% of the picture
  vflip: 0.5
  color_jitter: 0.2

solver:
  opt: adamw
  lr: 0.01
  weight_decay: 0.05
  sched: cosine
  epochs: 12
  warmup_epochs: 0
  cooldown_epochs: 0
  log_interval: 200
)";

constexpr std::string_view kVideoDemoConfig =
    R"(# Four classes of videos that differ only in the order of their frames. Guessing scores 25%.
seed: 1

data_loader:
  data_path: data  # holds train.csv and val.csv or, as here, train/<class>/ and val/<class>/
  batch_size: 16

video:
  num_frames: 8
  sampling_rate: 1
  test_num_segment: 1
  test_num_crop: 1

model:
  name: videomae_micro_patch8_32
  head_init_scale: 1  # the default is for fine-tuning

augmentation:
  scale: [0.8, 1.0]
  hflip: 0  # a mirror image would be of another class
  color_jitter: 0

solver:
  opt: adamw
  lr: 7e-4
  sched: cosine
  sched_on_updates: true
  epochs: 15
  warmup_epochs: 1
  cooldown_epochs: 0
)";

}  // namespace

Action init_command(CLI::App& command) {
  const auto name = std::make_shared<std::string>();
  command.add_option("DIR", *name, "The folder to create")->required();
  command.add_flag("--demo", "Draw a small data set of shapes to train on")->required();

  const auto recipe = std::make_shared<std::string>("image");
  command.add_option("--recipe", *recipe, "What to classify")
      ->check(CLI::IsMember({"image", "video"}))
      ->capture_default_str();
  return [name, recipe] {
    const fs::path folder = *name;
    for (const fs::path& path : {folder / "config.yaml", folder / "data"}) {
      if (fs::exists(path))
        throw InputError("{} exists, and init never overwrites; choose another folder", path);
    }
    // Under another name first, so that an interrupted init can simply be run again.
    const bool video = *recipe == "video";
    fs::remove_all(folder / ".data.tmp");
    if (video) {
      draw_demo_videos(folder / ".data.tmp", /*train_per_class=*/100, /*val_per_class=*/25);
    } else {
      draw_demo_data(folder / ".data.tmp", /*train_per_class=*/600, /*val_per_class=*/100);
    }
    fs::rename(folder / ".data.tmp", folder / "data");
    write_atomically(folder / "config.yaml", video ? kVideoDemoConfig : kDemoConfig);
    spdlog::info("Wrote {} and its data. Train with: trainer --folder {}", folder / "config.yaml",
                 folder);
    return 0;
  };
}

}  // namespace trainer::cli
