#include "tools/compare/compare.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <numeric>
#include <ranges>
#include <span>

#include "checkpoint/snapshot.h"
#include "checkpoint/snapshot_store.h"
#include "config/keys.h"
#include "config/values.h"
#include "core/outputs.h"
#include "core/scores.h"
#include "core/text.h"
#include "report/pages.h"
#include "report/results.h"
#include "report/review.h"
#include "resolve/translate.h"
#include "tools/compare/differences.h"

namespace trainer {
namespace {

constexpr const char* kFoldKey = "data_loader.fold";

struct ComparedRun {
  std::string name;
  RunState state;
  /// The scores as in eval.json and test.json, or null, keyed by the split's title.
  std::map<std::string, Json> scores;
};

using ComparedRuns = std::vector<const ComparedRun*>;

ComparedRun open_run(const std::string& folder) {
  const fs::path file = SnapshotStore(folder).last_file();
  if (!fs::exists(file)) throw InputError("there is no {}; train for an epoch first", file);
  Snapshot header = load_header(file);
  if (!header.from_trainer) throw InputError("another program wrote {}", file);
  ComparedRun run{to_valid_utf8(folder), std::move(header.state), {}};
  const BestModel& best = run.state.best;
  run.scores = {{"multi-view", nullptr},
                {"expected", best.estimated_by.empty() ? Json() : Json(best.estimate)},
                {"validation", best.epoch < 0 ? Json() : Json(best.evaluation.scores)},
                {"test", saved_for_epoch(result_file(fs::path(folder), "test.json"), best.epoch)}};
  if (Json& test = run.scores["test"]; test.contains("split") && test["split"] == "val")
    std::swap(test, run.scores["multi-view"]);
  return run;
}

// Returns NaN if the run has no such score.
double score_in(const ComparedRun& run, const std::string& split, const std::string& name) {
  const Json& scores = run.scores.at(split);
  return scores.contains(name) && scores[name].is_number() ? scores[name].get<double>() : NAN;
}

// Calls `visit(title, split, kind)` for each score that any of the runs has.
template <class Visit>
void for_each_score(const ComparedRuns& runs, const Visit& visit) {
  std::vector<std::string> names;
  for (const ComparedRun* run : runs) {
    for (const auto& [name, value] :
         worth_showing(run->state.best.evaluation.scores, run->state.classes.size()).all()) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  names.emplace_back("loss");
  for (const std::string split : {"expected", "validation", "multi-view", "test"}) {
    for (const std::string& name : names) {
      const ScoreKind kind = kind_of_score(name);
      if (std::ranges::any_of(runs,
                              [&](auto* run) { return !std::isnan(score_in(*run, split, name)); }))
        visit(fmt::format("{} {}", split, kind.title), split, kind);
    }
  }
}

std::string score_cell(const ComparedRun& run, const std::string& split, const ScoreKind& kind) {
  const std::string name(kind.name);
  const double value = score_in(run, split, name);
  if (std::isnan(value)) return "-";
  const Json ends = run.scores.at(split).value("intervals", Json::object()).value(name, Json());
  if (!ends.is_array() || !std::ranges::all_of(ends, &Json::is_number)) return kind.format(value);
  return fmt::format("{} ({} to {})", kind.format(value), kind.format(ends.at(0)),
                     kind.format(ends.at(1)));
}

Cells side_by_side(const ComparedRuns& runs) {
  Cells cells;
  const auto add_row = [&](std::string title, const auto& cell) {
    std::vector<std::string>& row = cells.emplace_back(std::vector{std::move(title)});
    for (const ComparedRun* run : runs) row.push_back(cell(*run));
  };
  add_row("", [](const ComparedRun& run) { return run.name; });
  for (const Key& key : all_keys()) {
    // A run of an earlier release lacks the later keys, and behaved as their defaults do.
    add_row(key.name, [&](const ComparedRun& run) {
      const std::string text = values::text_of(run.state.config.value(key.name, key.get(Config{})));
      return text.empty() ? "-" : text;
    });
    const std::vector<std::string>& row = cells.back();
    if (std::equal(row.begin() + 2, row.end(), row.begin() + 1)) cells.pop_back();
  }
  add_row("best epoch", [](const ComparedRun& run) {
    return fmt::format("{} of {}", run.state.best.epoch + 1, run.state.position.epoch);
  });
  add_row("time", [](const ComparedRun& run) {
    double seconds = 0;
    for (const EpochRecord& record : run.state.history)
      seconds += record.train.seconds + record.eval_seconds;
    return format_duration(seconds);
  });
  for_each_score(runs, [&](std::string title, const std::string& split, const ScoreKind& kind) {
    add_row(std::move(title), [&](const ComparedRun& run) { return score_cell(run, split, kind); });
  });
  return cells;
}

// An earlier release left some fingerprints empty.
bool differ(const std::string& first, const std::string& second) {
  return !first.empty() && !second.empty() && first != second;
}

std::string test_data_of(const ComparedRun& run) {
  const Json& test = run.scores.at("test");
  return test.contains("data") ? test["data"].dump() : "";
}

// Whether two runs have the same samples, and differ only in their fold and in where they ran.
bool is_other_fold(const ComparedRun* a, const ComparedRun* b) {
  return a->state.classes == b->state.classes &&
         !differ(a->state.listed_fingerprint, b->state.listed_fingerprint) &&
         std::ranges::all_of(all_keys(), [&](const Key& key) {
           const bool same =
               a->state.config.value(key.name, Json()) == b->state.config.value(key.name, Json());
           const bool may_move = key.rule.has(Trait::kPerRank) && key.section() != "model";
           return key.name == kFoldKey ? !same : same || may_move;
         });
}

std::vector<ComparedRuns> experiments_among(const ComparedRuns& runs) {
  std::vector<ComparedRuns> sets;
  for (const ComparedRun* run : runs) {
    const auto found = std::ranges::find_if(sets, [&](const ComparedRuns& set) {
      return std::ranges::all_of(set, std::bind_front(is_other_fold, run));
    });
    (found == sets.end() ? sets.emplace_back() : *found).push_back(run);
  }
  std::erase_if(sets, [](const ComparedRuns& set) { return set.size() < 2; });
  return sets;
}

Cells over_folds(const ComparedRuns& folds) {
  std::vector<std::string> names;
  for (const ComparedRun* run : folds) names.push_back(run->name);
  Cells cells{
      {fmt::format("{} of {} folds: {}", folds.size(),
                   folds[0]->state.config.value("data_loader.folds", 0), fmt::join(names, ", ")),
       "mean", "standard deviation"}};
  for_each_score(folds, [&](std::string title, const std::string& split, const ScoreKind& kind) {
    std::vector<double> all;
    for (const ComparedRun* run : folds)
      all.push_back(score_in(*run, split, std::string(kind.name)));
    const auto count = static_cast<double>(all.size());
    const double mean = std::reduce(all.begin(), all.end()) / count;
    double squares = 0;
    for (const double value : all) squares += (value - mean) * (value - mean);
    if (!std::isnan(mean))
      cells.push_back(
          {std::move(title), kind.format(mean), kind.format(std::sqrt(squares / (count - 1)))});
  });
  return cells;
}

std::string aligned(Cells cells) {
  // A long path would push the other runs off the screen. Its end says most.
  constexpr size_t kWidest = 48;
  for (std::vector<std::string>& row : cells) {
    for (std::string& cell : std::span(row).subspan(1)) {
      if (cell.size() > kWidest)
        cell = "..." + to_valid_utf8(cell.substr(cell.size() - kWidest + 3));
    }
  }
  std::vector<size_t> widths(cells[0].size());
  for (const auto& row : cells) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : cells) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:{}}", row[i], i + 1 < row.size() ? widths[i] + 3 : 1);
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

// Says which runs' scores are of other samples than the first run's.
std::vector<std::string> other_data_among(const ComparedRuns& runs) {
  std::vector<std::string> warnings;
  const RunState& first = runs[0]->state;
  for (const ComparedRun* run : runs) {
    const RunState& own = run->state;
    if (!is_other_fold(runs[0], run) &&
        (differ(own.validation_fingerprint, first.validation_fingerprint) ||
         differ(own.validation_content, first.validation_content)))
      warnings.push_back(
          fmt::format("{} was validated on other files than {}", run->name, runs[0]->name));
  }
  const auto tested =
      std::ranges::find_if(runs, [](auto* run) { return !test_data_of(*run).empty(); });
  for (const ComparedRun* run : runs) {
    if (tested != runs.end() && differ(test_data_of(*run), test_data_of(**tested)))
      warnings.push_back(
          fmt::format("{} was tested on other files than {}", run->name, (*tested)->name));
  }
  return warnings;
}

void write_comparison(const fs::path& page, const ComparedRuns& runs,
                      const std::vector<Cells>& tables, const std::vector<std::string>& warnings,
                      const std::optional<SameSamples>& scored) {
  constexpr size_t kMaxPictures = 200;
  const std::string metric = runs[0]->state.config.value("eval.eval_metric", "top1");
  Json data{{"tables", tables},
            {"warnings", warnings},
            {"changes", Json::array()},
            {"metric", metric},
            {"title", kind_of_score(metric).title}};
  for (const ComparedRun* run : runs)
    data["runs"].push_back(
        {{"name", run->name}, {"epochs", metric_rows(run->state.history, {metric})}});
  if (scored) {
    data["labelling"] = labelling_of(scored->keys, scored->classes).describe();
    for (const auto& [title, run, samples] : changed_samples(*scored)) {
      Json pictures = Json::array();
      for (const int64_t sample : samples | std::views::take(kMaxPictures)) {
        pictures.emplace_back(describe_change(*scored, run, sample))["jpeg"] =
            thumbnail([&](int64_t i) { return first_view(*scored->samples, i); }, sample);
      }
      data["changes"].push_back(
          {{"title", title}, {"count", samples.size()}, {"pictures", pictures}});
    }
  }
  write_page(page, "src/report/compare.js", data);
}

Cells list_changes(const SameSamples& scored, const ChangedSamples& changes) {
  constexpr size_t kShown = 20;
  if (changes.samples.empty()) return {{changes.title}};
  Cells cells{{changes.title + (changes.samples.size() > kShown ? ", of which the first are" : ""),
               "label", "before", "after"}};
  for (const int64_t sample : changes.samples | std::views::take(kShown)) {
    std::vector<std::string>& row = cells.emplace_back();
    for (const Json& cell : describe_change(scored, changes.run, sample)) row.push_back(cell);
  }
  return cells;
}

}  // namespace

std::string compare_runs(const std::vector<std::string>& folders, const fs::path& data,
                         const fs::path& page) {
  if (!page.empty()) require_replaceable(page, "report.html");
  std::vector<ComparedRun> opened;
  std::ranges::transform(folders, std::back_inserter(opened), open_run);
  ComparedRuns runs;
  for (const ComparedRun& run : opened) runs.push_back(&run);
  std::vector<std::string> warnings = other_data_among(runs);
  std::vector<Cells> tables{side_by_side(runs)};
  std::ranges::transform(experiments_among(runs), std::back_inserter(tables), over_folds);
  std::optional<SameSamples> scored;
  if (!data.empty()) {
    std::ranges::copy(scored.emplace(folders, data).remarks, std::back_inserter(warnings));
    std::ranges::move(difference_tables(*scored), std::back_inserter(tables));
  }
  for (const std::string& warning : warnings) spdlog::warn("{}", warning);
  if (!page.empty()) write_comparison(page, runs, tables, warnings, scored);
  if (scored) {
    for (const ChangedSamples& changes : changed_samples(*scored))
      tables.push_back(list_changes(*scored, changes));
  }
  std::vector<std::string> texts;
  std::ranges::transform(tables, std::back_inserter(texts), aligned);
  return fmt::to_string(fmt::join(texts, "\n\n"));
}

}  // namespace trainer
