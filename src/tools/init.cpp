#include "trainer/tools/init.h"

#include <spdlog/spdlog.h>

#include "data/table_survey.h"
#include "setup/data_index.h"
#include "setup/translate.h"
#include "task/task.h"
#include "trainer/config/keys.h"
#include "trainer/config/timm_args.h"
#include "trainer/core/resources.h"
#include "trainer/core/text.h"
#include "trainer/data/demo.h"
#include "trainer/models/registry.h"
#include "trainer/optim/optimizer.h"
#include "trainer/tools/starter.h"

namespace trainer {
namespace {

std::string demo_config(const fs::path& folder, const std::string& recipe) {
  if (recipe != "image" && recipe != "video")
    throw InputError("the demo's recipes are image and video, not '{}'", recipe);
  // Under another name first, so that an interrupted init can simply be run again.
  const fs::path drawn = folder / ".data.tmp";
  fs::remove_all(drawn);
  if (recipe == "video") {
    draw_demo_videos(drawn, /*train_per_class=*/100, /*val_per_class=*/25);
  } else {
    draw_demo_data(drawn, /*train_per_class=*/600, /*val_per_class=*/100);
  }
  fs::rename(drawn, folder / "data");
  return std::string(resources().at(fmt::format("src/tools/demo-{}.yaml", recipe)));
}

std::optional<Source> source_of(const Config& config, Split split) {
  const DataSpec spec = data_spec(config);
  return Sources(spec).find(split);
}

// Sets the task, and the keys that say how to read the table.
void read_as_surveyed(Config& config, const fs::path& table) {
  const std::string text = read_table_text(table);
  // The plain lists of videos have no such separator, nor anything to find out.
  if (config.is_video() && first_line(text).find_first_of(",;\t") == std::string::npos) return;
  const auto [format, reason] = survey_table(text, table, data_spec(config).table.media);
  config.task = task_for(format.kind).name;
  Config::DataLoader& keys = config.data_loader;
  keys.label_columns = format.label_columns;
  keys.label_separator = format.separator;
  keys.blank_label = format.blank;
  keys.uncertain_label = format.uncertain;
  keys.split_column = format.split_column;
  keys.group_column = format.group_column;
  if (!reason.empty()) spdlog::info("Task: {}, since {} in {}", config.task, reason, table);
}

// Sets the keys that say where the data is, and how to read it.
void point_at(Config& config, const fs::path& data) {
  if (std::error_code error; !fs::exists(data, error)) throw InputError("there is no {}", data);
  Config::DataLoader& loader = config.data_loader;
  loader.data_path = fs::canonical(data);
  if (!fs::is_directory(data)) {
    if (data.extension() == ".tar")
      throw InputError("give the folder that holds {}; all its archives are read", data);
    loader.label_file = loader.data_path;
    loader.data_path = loader.data_path.parent_path();
  } else if (!source_of(config, Split::kTrain)) {
    for (const char* name : {"labels.tsv", "labels.csv"}) {
      if (fs::exists(loader.data_path / name)) loader.label_file = loader.data_path / name;
    }
  }
  if (const auto train = source_of(config, Split::kTrain);
      train && fs::is_regular_file(train->path))
    read_as_surveyed(config, train->path);
  if (!source_of(config, Split::kVal)) loader.holdout = 0.15;
}

std::string shipped_config(const std::string& recipe, const fs::path& data) {
  std::string text(resources().at(fmt::format("configs/{}/config.yaml", recipe)));
  Config config = parse_config(text, ".");
  point_at(config, data);
  const DataSpec spec = data_spec(config);
  index_splits(spec, Sources(spec));
  const size_t line = text.find("  data_path:");
  text.replace(line, text.find('\n', line) + 1 - line, data_lines(config));
  return config.has_default("task") ? text : fmt::format("task: {}\n{}", config.task, text);
}

std::string converted_config(const InitOptions& options) {
  auto [config, left_out] = read_timm_args(options.timm_args);
  if (!options.data.empty()) point_at(config, options.data);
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
  std::string text = "# Converted from a timm run. Keys that have their default are left out.\n";
  for (const std::string& flag : left_out) {
    spdlog::warn("not carried over: {}", flag);
    text += fmt::format("# Not carried over: {}\n", flag.substr(0, flag.find_first_of("\r\n")));
  }
  return text + to_yaml(config, /*with_defaults=*/false);
}

std::string config_for_data(const InitOptions& options) {
  const std::string recipe = options.recipe.empty() ? "finetune" : options.recipe;
  const std::vector<std::string> names = recipe_names();
  if (std::ranges::count(names, recipe) == 0)
    throw InputError("there is no recipe '{}'; there are {}", recipe, fmt::join(names, ", "));
  if (recipe != "finetune" && recipe != "scratch") return shipped_config(recipe, options.data);
  Config config;
  point_at(config, options.data);
  return starter_config(config, /*pretrained=*/recipe == "finetune");
}

}  // namespace

std::vector<std::string> recipe_names() {
  std::vector<std::string> names{"scratch"};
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
  std::string text;
  if (!options.demo)
    text = options.timm_args.empty() ? config_for_data(options) : converted_config(options);
  if (std::error_code error; fs::create_directories(folder, error), error)
    throw InputError("cannot create {}: {}", folder, error.message());
  if (options.demo) text = demo_config(folder, options.recipe.empty() ? "image" : options.recipe);
  if (!fs::exists(folder / "config.schema.json"))
    write_atomically(folder / "config.schema.json", json_schema().dump(1) + '\n');
  write_atomically(folder / "config.yaml",
                   "# yaml-language-server: $schema=config.schema.json\n" + text);
}

}  // namespace trainer
