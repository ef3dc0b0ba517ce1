// The page is drawn by report.js, from the JSON that is gathered here.

#include "report/html.h"

#include "config/keys.h"
#include "config/values.h"
#include "core/outputs.h"
#include "core/text.h"
#include "report/diagnosis.h"
#include "report/pages.h"
#include "report/results.h"
#include "report/review.h"
#include "report/step_history.h"

namespace trainer {
namespace {

// The keys that are not at their defaults, as text.
Json chosen_keys(const Json& config) {
  Json rows = Json::array();
  for (const Key& key : all_keys()) {
    if (config.contains(key.name) && config[key.name] != key.get(Config{}))
      rows.push_back({key.name, values::text_of(config[key.name])});
  }
  return rows;
}

Json describe_scores(const std::vector<std::string>& names) {
  Json kinds = Json::array();
  for (const std::string& name : names) {
    const ScoreKind kind = kind_of_score(name);
    kinds.push_back({{"name", name},
                     {"title", kind.title},
                     {"percent", kind.percent},
                     {"headline", kind.headline}});
  }
  return kinds;
}

}  // namespace

void write_report(const fs::path& folder, const ReportedRun& run) {
  const Labelling labelling{run.labels, run.classes, run.config.value("data_loader.data_path", ""),
                            run.config.value("data_loader.corrections", "")};
  const Json data{
      {"title", to_valid_utf8(fs::weakly_canonical(folder).filename().string())},
      {"model", run.model},
      {"labelling", labelling.describe()},
      {"is_probe", run.best.epoch == 0 && !run.config.value("finetune.probe", "").empty()},
      {"config", chosen_keys(run.config)},
      {"diagnoses", diagnose(run.history, run.best)},
      {"steps", step_curves(folder, run.updates)},
      {"scores", describe_scores(run.scores)},
      {"epochs", metric_rows(run.history, run.scores)},
      {"best", best_scores(run.best, run.classes)},
      {"test", saved_for_epoch(result_file(folder, "test.json"), run.best.epoch)},
      {"point", saved_for_epoch(result_file(folder, "operating_point.json"), run.best.epoch)},
      {"sides", saved_for_epoch(result_file(folder, "distill.json"), run.best.epoch)},
      {"errors", saved_for_epoch(result_file(folder, "mistakes.json"), run.best.epoch)}};
  write_page(result_file(folder, "report.html"), "src/report/report.js", data);
}

}  // namespace trainer
