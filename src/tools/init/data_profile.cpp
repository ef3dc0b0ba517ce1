#include "tools/init/data_profile.h"

#include <spdlog/spdlog.h>

#include "config/yaml.h"
#include "core/system.h"
#include "core/text.h"
#include "dataset/label_rows.h"
#include "dataset/sample_exposure.h"
#include "dataset/split/division.h"
#include "loader/survey.h"
#include "resolve/translate.h"

namespace trainer {
namespace {

void add_data_location(ConfigFile& file, const Config& config) {
  for (const Key& key : all_keys()) {
    const bool locates = key.rule.has(Trait::kFindsLabels) || key.name == "data_loader.data_path" ||
                         key.name == "data_loader.label_file";
    if (locates && !config.has_default(key.name)) file.set(key, config);
  }
  if (config.data_loader.holdout > 0)
    file.set("data_loader.holdout", config.data_loader.holdout,
             "there is no val split, so this share of each class is kept for scoring");
}

double mean_aspect(std::span<const FileFacts> files) {
  double sum = 0;
  double count = 0;
  for (const FileFacts& file : files) {
    if (!file.failure.empty()) continue;
    sum += std::log(static_cast<double>(file.size.width) / file.size.height);
    ++count;
  }
  return std::exp(sum / count);
}

void add_exposure(ConfigFile& file, const Exposure& exposure) {
  const auto add = [&](const std::string& key, const Json& value, const char* comment) {
    file.set("data_loader." + key, value, comment);
    spdlog::info("So that they do not come out blank: {}: {}", key, yaml_value(value));
  };
  if (const auto range = exposure.better_range())
    add("value_range", Json::parse(fmt::format("{}", *range)),
        "the samples that are black and white");
  if (const auto color = exposure.better_background())
    add("background", (*color)[0], "the shapes are only in the transparency");
}

}  // namespace

DataProfile profile_data(const Config& config) {
  const Splits splits = index_and_summarize(config);
  const auto& [classes, train, val, test] = splits;
  const int64_t images = std::ssize(train.paths);
  const int64_t tried = std::min<int64_t>(images, 64);
  const ImageSource source(train, decode_options_of(config.data_loader));
  ThreadPool pool(usable_cores());
  const Stopwatch clock;
  const std::vector<FileFacts> files = survey(
      tried, [&](int64_t i) { return examine_image(source.decode(i * images / tried)); }, pool,
      [](int64_t) {});
  const double decode_seconds = clock.seconds() / static_cast<double>(tried);
  const int64_t scored = std::ssize(val.paths) + (test ? std::ssize(test->paths) : 0);
  const int side = short_sides(files)[1];
  if (side == 0)
    throw InputError("the images are unreadable, such as {}: {}", train.name(0), files[0].failure);
  spdlog::info("The images have about {} pixels on the short side", side);
  const Exposure exposure = exposure_of(train, decode_options_of(config.data_loader));
  const double aspect = mean_aspect(files);
  if (train.rows)
    return {images, scored, side, aspect, std::ssize(classes), decode_seconds, 1, exposure};
  const auto [fewest, most] = std::ranges::minmax(class_sizes(train, classes.size()));
  return {images,
          scored,
          side,
          aspect,
          std::ssize(classes),
          decode_seconds,
          static_cast<double>(most) / static_cast<double>(std::max<int64_t>(fewest, 1)),
          exposure};
}

ConfigFile begin_config(const Config& config, const DataProfile& data, bool amp, int size) {
  ConfigFile file;
  file.add_heading(
      "`trainer check --folder .` tries this out, and `trainer keys` lists every key.");
  file.set("task", config.task);
  file.set("seed", 1);
  file.set("amp", amp, "mixed precision, which pays on a GPU and on a CPU with bfloat16");
  add_data_location(file, config);
  add_exposure(file, data.exposure);
  if (are_shrunk(data, size))
    file.set("data_loader.shrink_to", 2 * size,
             "large photos are decoded at a fraction of their size");
  return file;
}

void add_whole_picture(ConfigFile& file) {
  file.set("augmentation.crop_mode", "squash", "the label may be about any part of the picture");
  file.set("augmentation.crop_pct", 1.0);
}

// A crop may leave out what the label is about, and a mirror may move what a number measures.
void add_augmentation(ConfigFile& file, LabelKind labels) {
  add_whole_picture(file);
  if (labels == LabelKind::kNumbers)
    return file.set(
        "augmentation.no_aug", true,
        "crops, flips and colours may change what is measured; if they do not, take this out");
  file.set(
      "augmentation.crop_padding", 0,
      "no crop; if the subject fills the picture, `scale: [0.5, 1]` in its place may do better");
  file.set("augmentation.hflip", 0.5, "0 if a mirror image has another label");
  file.set("augmentation.color_jitter", 0.1);
}

void add_solver(ConfigFile& file, double lr, int64_t epochs, int warmup_epochs) {
  file.set("solver.opt", "adamw");
  file.set("solver.lr", lr);
  file.set("solver.weight_decay", 0.05);
  file.set("solver.sched", "cosine");
  file.set("solver.sched_on_updates", true);
  file.set("solver.epochs", epochs);
  file.set("solver.warmup_epochs", warmup_epochs);
  file.set("solver.cooldown_epochs", 0);
  file.set("solver.checkpoint_hist", 1);
}

Splits index_and_summarize(const Config& config) {
  constexpr size_t kClassesShown = 8;
  const DataSpec spec = data_spec(config);
  Splits all = index_all(spec, Sources(spec), /*accounts_for_files=*/true);
  // The run compares the pictures too, and may hold out a few more or fewer.
  const Division division = Divider(spec, all, {}).divide({});
  division.apply(all);
  log_sizes(spec, all);
  const auto& [classes, train, val, test] = all;
  const auto shown = std::span(classes).first(std::min(classes.size(), kClassesShown));
  spdlog::info("{}: {}{}", spec.table.kind == LabelKind::kNumbers ? "Targets" : "Classes",
               fmt::join(shown, ", "), shown.size() < classes.size() ? ", ..." : "");
  spdlog::info("Example: {} is labelled '{}'", to_valid_utf8(train.name(0)),
               label_text(train, classes, 0));
  return all;
}

}  // namespace trainer
