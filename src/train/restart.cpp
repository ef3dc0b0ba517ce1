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

// The keys of starting weights that lie in `moved`. Any other key there is refused.
std::vector<const Key*> keys_within(const Config& config, const fs::path& moved) {
  const std::string place = fs::weakly_canonical(moved);
  std::vector<const Key*> keys;
  for (const Key& key : all_keys()) {
    const Json value = key.get(config);
    if (!value.is_string() || !(value.get<std::string>() + '/').starts_with(place + '/')) continue;
    if (!matches_any(key.name, {"model.initial_checkpoint", "model.pretrained_path"}))
      config.refuse(key.name, "--restart would move this file; name a copy of it instead");
    keys.push_back(&key);
  }
  return keys;
}

}  // namespace

void set_run_aside(Config& config) {
  const fs::path& folder = config.folder;
  std::vector<std::string> names;
  for (const FolderEntry& entry : list_folder(folder)) {
    if (is_written_by_a_run(entry.name, config)) names.push_back(entry.name);
  }
  if (names.empty()) return;
  std::vector<const Key*> following;
  for (const std::string& name : names)
    std::ranges::copy(keys_within(config, folder / name), std::back_inserter(following));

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
  for (const Key* key : following) {
    const fs::path inner = fs::path(key->get(config).get<std::string>())
                               .lexically_relative(fs::weakly_canonical(folder));
    key->set(config, (fs::weakly_canonical(aside) / inner).string(), {});
  }
  spdlog::info(
      "Moved the earlier run to {0}. Afterwards, `trainer compare {1} {2} --data PATH` scores both",
      aside, shell_word(aside), shell_word(folder));
}

std::string ways_to_retrain(const Config& config) {
  std::string command = fmt::format("trainer --folder {} --restart", shell_word(config.folder));
  for (const Key& key : all_keys()) {
    if (config.set_on_command_line(key.name) && key.name != "model.initial_checkpoint")
      command += ' ' + as_override(key.name, key.get(config));
  }
  return fmt::format(
      "To go on from its best model: `{} model.initial_checkpoint={}`. Without that last word, it "
      "starts afresh. Either way, this run is kept whole in a subfolder",
      command, shell_word(config.folder / "snapshot/model_best.pth.tar"));
}

}  // namespace trainer
