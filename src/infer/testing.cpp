#include "infer/testing.h"

#include <spdlog/spdlog.h>

#include "core/table.h"
#include "infer/view_table.h"
#include "runtime/loaders.h"

namespace trainer {

void write_predictions(const fs::path& path, const Task& task, const Scored& scored,
                       const SampleList& samples) {
  AtomicFile file(path);
  file.write(fmt::format("path,{}\n", task.table_header()));
  std::string rows;
  for (int64_t i = 0; i < std::ssize(samples.paths); ++i) {
    rows += fmt::format("{},{}\n", csv_text(samples.paths[i]),
                        task.table_row(scored, i,
                                       std::ranges::binary_search(scored.samples, i) ||
                                           std::ranges::binary_search(scored.leaked, i)));
    if (rows.size() > 1 << 20) file.write(std::exchange(rows, {}));
  }
  file.write(rows);
  file.commit();
}

std::optional<Evaluation> test_model(Classifier& model, const Task& task, const SampleList& samples,
                                     Evaluator evaluator, Runtime& runtime, const fs::path& file,
                                     const fs::path& views_file) {
  const LoaderSpec& loading = evaluator.loading;
  if (loading.video) {
    spdlog::info("Testing {} videos in {} segments x {} crops", samples.paths.size(),
                 loading.test_segments, loading.test_crops);
  }
  Loader loader = test_loader(loading, runtime, samples);
  std::optional<ViewTable> views;
  if (!views_file.empty()) {
    evaluator.note_views = std::bind_front(
        &ViewTable::add, &views.emplace(views_file, loader.dataset(), loading.test_crops,
                                        task.spec(), runtime.group));
  }
  const std::optional<ScoredSplit> result = evaluator(model, task, loader, Evaluator::Use::kTest);
  if (!result) return std::nullopt;
  if (runtime.group.is_main() && !file.empty())
    write_predictions(file, task, result->scored, samples);
  if (views) views->commit();
  note_absent_classes(result->evaluation, task.spec());
  return result->evaluation;
}

void note_absent_classes(const Evaluation& evaluation, const TaskSpec& task) {
  const auto counts =
      std::span(evaluation.actual).first(std::min(evaluation.actual.size(), task.classes.size()));
  const auto first = std::ranges::find(counts, 0);
  if (first == counts.end()) return;
  spdlog::info(
      "{} of the {} classes, such as '{}', have no sample in this split, and are left out of the "
      "scores that average over its classes",
      std::ranges::count(counts, 0), counts.size(), task.classes[first - counts.begin()]);
}

}  // namespace trainer
