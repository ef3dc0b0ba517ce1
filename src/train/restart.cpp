#include "train/restart.h"

#include <spdlog/spdlog.h>

#include "config/keys.h"
#include "core/folders.h"
#include "core/text.h"

namespace trainer {
namespace {

bool is_written_by_a_run(const std::string& name, const Config& config) {
  constexpr std::array kOutputs{"config.resolved.yaml",
                                "summary.csv",
                                "metrics.jsonl",
                                "steps.csv",
                                "eval.json",
                                "test.json",
                                "swa.json",
                                "mistakes.json",
                                "batch_split.json",
                                "predictions.csv",
                                "eval-predictions.csv",
                                "report.html",
                                "tensorboard",
                                "snapshot"};
  return std::ranges::count(kOutputs, name) > 0 || name == config.logger_name + ".txt" ||
         (name.starts_with("train-batch-") && name.ends_with(".jpg"));
}

void refuse_keys_within(const Config& config, const fs::path& moved) {
  const std::string place = fs::weakly_canonical(moved);
  for (const Key& key : all_keys()) {
    const Json value = key.get(config);
    if (value.is_string() && (value.get<std::string>() + '/').starts_with(place + '/'))
      config.refuse(key.name, "--restart would move this file; name a copy of it instead");
  }
}

}  // namespace

void set_run_aside(const Config& config) {
  const fs::path& folder = config.folder;
  std::vector<std::string> names;
  for (const FolderEntry& entry : list_folder(folder)) {
    if (is_written_by_a_run(entry.name, config)) names.push_back(entry.name);
  }
  if (names.empty()) return;
  for (const std::string& name : names) refuse_keys_within(config, folder / name);

  fs::path aside;
  for (int number = 1; aside.empty() || fs::exists(aside); ++number)
    aside = folder / fmt::format("earlier-{}", number);
  fs::create_directory(aside);
  // config.yaml may have been edited since, and its paths start a level higher.
  if (const fs::path resolved = folder / "config.resolved.yaml"; fs::exists(resolved))
    fs::copy_file(resolved, aside / "config.yaml");
  // The snapshots go last: until then, a kill leaves a run that writes its results again.
  std::ranges::stable_partition(names, [](const std::string& name) { return name != "snapshot"; });
  for (const std::string& name : names) fs::rename(folder / name, aside / name);
  spdlog::info("Moved the earlier run to {}, and starting afresh", aside);
}

}  // namespace trainer
