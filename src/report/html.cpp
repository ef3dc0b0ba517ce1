// The page itself is page.html, which draws the JSON that is put into it here.

#include "trainer/report/html.h"

#include "core/score_kinds.h"
#include "report/pages.h"
#include "trainer/core/text.h"
#include "trainer/report/results.h"

namespace trainer {
namespace {

// Null unless the file is about this epoch's weights.
Json saved_for_epoch(const fs::path& file, int epoch) {
  if (!fs::exists(file)) return nullptr;
  Json saved = Json::parse(read_file(file, 1 << 30), nullptr, /*allow_exceptions=*/false);
  return saved.contains("epoch") && saved["epoch"] == epoch ? saved : Json();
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
  const Json data{{"title", to_valid_utf8(fs::weakly_canonical(folder).filename().string())},
                  {"model", run.model},
                  {"scores", describe_scores(run.scores)},
                  {"epochs", metric_rows(run.history, run.scores)},
                  {"best", best_scores(run.best, run.classes)},
                  {"test", saved_for_epoch(folder / "test.json", run.best.epoch)},
                  {"errors", saved_for_epoch(folder / "mistakes.json", run.best.epoch)}};
  write_page(folder / "report.html", "src/report/page.html", data);
}

}  // namespace trainer
