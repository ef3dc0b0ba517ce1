#include "train/restart.h"

#include <spdlog/spdlog.h>
#include <cstring>

#include "config/keys.h"
#include "core/folders.h"
#include "core/outputs.h"
#include "core/text.h"

namespace trainer {
namespace {

// The kind of a file that a run writes under this name; empty for any other name.
std::string kind_of_result(std::string name, const Config& config) {
  if (name.starts_with("trainer-") && name != config.logger_name + ".txt")
    name.erase(0, std::strlen("trainer-"));
  if (name == config.logger_name + ".txt") return "log.txt";
  if (matches_any(name, {"train-batch-*.jpg"})) return "batch.jpg";
  if (name == "eval-predictions.csv" || name == "out_of_fold.csv") return "predictions.csv";
  if (name == "views.csv" || name == "eval-views.csv") return "views.csv";
  constexpr std::array kResults{"config.resolved.yaml",
                                "summary.csv",
                                "metrics.jsonl",
                                "steps.csv",
                                "eval.json",
                                "test.json",
                                "swa.json",
                                "mistakes.json",
                                "operating_point.json",
                                "distill.json",

                                "predictions.csv",
                                "report.html"};
  return std::ranges::count(kResults, name) > 0 ? name : "";
}

bool is_written_by_a_run(const std::string& name, const Config& config) {
  const std::string kind = kind_of_result(name, config);
  return name == "snapshot" || name == "tensorboard" || name == "batch_split.json" ||
         (!kind.empty() && is_own_output(config.folder / name, kind));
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
  if (const fs::path resolved = result_file(folder, "config.resolved.yaml"); fs::exists(resolved))
    fs::copy_file(resolved, aside / "config.yaml");
  // The next run keeps the split, so that the two can be compared.
  if (const fs::path split = result_file(folder, "split.csv"); fs::exists(split))
    fs::copy_file(split, aside / "split.csv");
  // The snapshots go last: until then, a kill leaves a run that writes its results again.
  std::ranges::stable_partition(names, [](const std::string& name) { return name != "snapshot"; });
  for (const std::string& name : names) fs::rename(folder / name, aside / name);
  spdlog::info("Moved the earlier run to {}, and starting afresh", aside);
}

}  // namespace trainer
