#include "trainer/engine/reporting.h"

#include "trainer/checkpoint/snapshot_store.h"
#include "trainer/report/html.h"
#include "trainer/report/results.h"

namespace trainer {
namespace {

void report_on(const fs::path& folder, const RunState& state) {
  write_report(folder,
               {state.config.value("model.name", ""), state.history, state.best, state.classes});
}

}  // namespace

void write_results(const fs::path& folder, const RunState& state) {
  write_history(folder, state.history);
  write_best(folder, state.best, state.classes);
  report_on(folder, state);
}

void note_mistakes(const fs::path& folder, int epoch, const Dataset& dataset,
                   std::span<const Guess> guesses) {
  write_mistakes(
      folder, epoch,
      {guesses, [&](int64_t i) { return dataset.label(i); },
       [&](int64_t i) { return dataset.name(i); },
       [&](int64_t i) { return load_strip(dataset, i).crop(Rect::whole(dataset.frame_size())); }});
}

fs::path rewrite_report(const fs::path& folder) {
  const fs::path file = SnapshotStore(folder).last_file();
  if (!fs::exists(file)) throw InputError("there is no {}; train for an epoch first", file);
  report_on(folder, parse_snapshot(MappedFile(file).bytes(), file, Tensors::kSkip).state);
  return folder / "report.html";
}

}  // namespace trainer
