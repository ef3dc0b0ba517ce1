#include "tools/init/init.h"

#include <spdlog/spdlog.h>

#include "config/inputs.h"
#include "config/keys.h"
#include "config/timm_args.h"
#include "core/outputs.h"
#include "core/resources.h"
#include "core/text.h"
#include "dataset/detect/layout.h"
#include "optim/optimizer.h"
#include "resolve/translate.h"
#include "tools/init/data_profile.h"
#include "tools/init/demo.h"
#include "tools/init/probe_starter.h"
#include "tools/init/starter.h"
#include "trainer/models/registry.h"

namespace trainer {
namespace {

ConfigFile demo_config(const std::string& recipe) {
  if (!recipe.empty() && recipe != "image" && recipe != "video")
    throw InputError("the demo's recipes are image and video, not '{}'", recipe);
  return ConfigFile::from_text(std::string(resources().at(
      fmt::format("src/tools/init/demo-{}.yaml", recipe.empty() ? "image" : recipe))));
}

void draw_demo(const fs::path& folder, const std::string& recipe) {
  // Under another name first, so that an interrupted init can simply be run again.
  const fs::path drawn = folder / ".data.tmp";
  fs::remove_all(drawn);
  if (recipe == "video") {
    draw_demo_videos(drawn, /*train_per_class=*/100, /*val_per_class=*/25);
  } else {
    draw_demo_data(drawn, /*train_per_class=*/600, /*val_per_class=*/100);
  }
  fs::rename(drawn, folder / "data");
}

Config overridden(const std::string& yaml, const InitOptions& options) {
  // The overrides may be at odds until they are in the whole config, which is checked then.
  Config config = parse_config(yaml, ".");
  for (const std::string& assignment : options.overrides) apply_override(config, assignment);
  return config;
}

// The recipe in `text`, with the keys in which `config` differs from it.
ConfigFile with_keys_of(const Config& config, const std::string& text) {
  const Config written = parse_config(text, ".");
  ConfigFile file = ConfigFile::from_text(text);
  for (const Key& key : all_keys()) {
    if (key.get(config) != key.get(written)) file.set(key, config);
  }
  return file;
}

ConfigFile shipped_config(const std::string& recipe, const InitOptions& options) {
  const std::string text(resources().at(fmt::format("configs/{}/config.yaml", recipe)));
  Config config = overridden(text, options);
  survey_layout(config, task_of(config).labels, options.data, /*may_choose_medium=*/false);
  index_and_summarize(config);
  return with_keys_of(config, text);
}

ConfigFile video_config(const Config& surveyed) {
  const int64_t videos = std::ssize(index_and_summarize(surveyed).train.paths);
  const std::string text(resources().at("src/tools/init/video-starter.yaml"));
  Config config = parse_config(text, ".");
  const int batch = config.data_loader.batch_size;
  config.task = surveyed.task;
  config.data_loader = surveyed.data_loader;
  config.data_loader.batch_size = static_cast<int>(std::min<int64_t>(batch, videos));
  return with_keys_of(config, text);
}

ConfigFile converted_config(const InitOptions& options) {
  auto [config, left_out] = read_timm_args(options.timm_args);
  for (const std::string& assignment : options.overrides) apply_override(config, assignment);
  if (!options.data.empty()) {
    survey_layout(config, task_of(config).labels, options.data, /*may_choose_medium=*/false);
    index_and_summarize(config);
  }
  const auto note_refusal = [&](const std::string& flag, const auto& check) {
    try {
      check();
    } catch (const InputError& error) {
      left_out.push_back(fmt::format("{} (kept below, but {})", flag, error.what()));
    }
  };
  if (config.model.name.find(':') == std::string::npos)
    note_refusal("model", [&] { find_model(model_spec(config).architecture()); });
  note_refusal("opt", [&] { Optimizer::check({.name = to_lower(config.solver.opt)}); });
  ConfigFile file = ConfigFile::of(config, /*with_defaults=*/false);
  file.add_heading("Converted from a timm run. Keys that have their default are left out.");
  for (const std::string& flag : left_out) {
    spdlog::warn("not carried over: {}", flag);
    file.add_heading("Not carried over: " + flag.substr(0, flag.find_first_of("\r\n")));
  }
  return file;
}

// A student must not be scored on what its teacher has learned from.
void copy_split(const fs::path& teacher, const fs::path& folder) {
  const fs::path record = result_file(teacher, "split.csv", input_files(load_config(teacher)));
  if (fs::exists(record))
    write_atomically(result_file(folder, "split.csv"), read_file(record, SIZE_MAX));
}

// Whoever names a model, or says how to train it, has chosen what the probe would choose.
bool asks_for_training(const Config& given) {
  return given.finetune.probe == Probe::kUnset &&
         std::ranges::any_of(given.origins, [](const auto& entry) {
           return matches_any(entry.first,
                              {"model.name", "model.torchscript", "solver", "distill"});
         });
}

ConfigFile config_for_data(const InitOptions& options) {
  const std::string usual = asks_for_training(overridden("", options)) ? "finetune" : "probe";
  const std::string recipe = options.recipe.empty() ? usual : options.recipe;
  const std::vector<std::string> names = recipe_names();
  if (std::ranges::count(names, recipe) == 0)
    throw InputError("there is no recipe '{}'; there are {}", recipe, fmt::join(names, ", "));
  if (options.minutes > 0 && recipe != "probe")
    throw InputError(
        "--minutes chooses the model and how it is trained, so it takes neither a recipe nor such "
        "keys");
  if (recipe != "finetune" && recipe != "scratch" && recipe != "probe")
    return shipped_config(recipe, options);
  Config config = overridden("", options);
  survey_layout(config, task_of(config).labels, options.data, /*may_choose_medium=*/true);
  if (config.is_video() && options.recipe == "probe")
    throw InputError(
        "the recipe probe is for images; for videos, set finetune.probe beside pretrained weights");
  if (config.is_video() && options.minutes > 0)
    throw InputError("--minutes plans for images, and these are videos");
  if (config.is_video()) return video_config(config);
  if (recipe == "probe")
    return probe_config(config, /*may_go_on=*/options.recipe.empty(), options.minutes);
  return starter_config(config, /*pretrained=*/recipe == "finetune");
}

}  // namespace

std::vector<std::string> recipe_names() {
  std::vector<std::string> names{"probe", "scratch"};
  for (const auto& [path, text] : resources()) {
    if (path.starts_with("configs/")) names.emplace_back(split(path, '/')[1]);
  }
  std::ranges::sort(names);
  return names;
}

void init_experiment(const fs::path& folder, const InitOptions& options) {
  for (const fs::path& path :
       {folder / "config.yaml", folder / (options.demo ? "data" : "config.yaml")}) {
    if (std::error_code error; fs::exists(fs::symlink_status(path, error)))
      throw InputError("{} exists, and init never overwrites; choose another folder", path);
  }
  const Config given = overridden("", options);
  ConfigFile file = options.demo                       ? demo_config(options.recipe)
                    : !options.student.teacher.empty() ? student_config(options.student, given)
                    : options.timm_args.empty()        ? config_for_data(options)
                                                       : converted_config(options);
  for (const Key& key : all_keys()) {
    // The survey may have added to what is ignored.
    if (given.set_on_command_line(key.name) &&
        (key.name != "data_loader.ignore" || options.data.empty()))
      file.set(key, given);
  }
  const std::string text = file.text();
  if (!options.overrides.empty()) parse_config(text, folder);
  if (std::error_code error; fs::create_directories(folder, error), error)
    throw InputError("cannot create {}: {}", folder, error.message());
  if (options.demo) draw_demo(folder, options.recipe);
  if (!options.student.teacher.empty()) copy_split(options.student.teacher, folder);
  if (!fs::exists(folder / "config.schema.json"))
    write_atomically(folder / "config.schema.json", json_schema().dump(1) + '\n');
  write_atomically(folder / "config.yaml",
                   "# yaml-language-server: $schema=config.schema.json\n" + text);
}

}  // namespace trainer
