#include "train/reporting.h"

#include "checkpoint/snapshot.h"
#include "checkpoint/snapshot_store.h"
#include "core/faults.h"
#include "core/outputs.h"
#include "report/html.h"
#include "report/results.h"
#include "task/task.h"

namespace trainer {
namespace {

const TaskEntry& task_in(const RunState& state) {
  return find_task(state.task.is_null() ? TaskSpec{}.name : state.task.value("name", ""));
}

void report_on(const fs::path& folder, const RunState& state) {
  write_report(folder,
               {state.config.value("model.name", ""), state.history, state.best, state.classes,
                task_in(state).scores, state.config, state.updates, task_in(state).labels});
}

}  // namespace

void write_results(const fs::path& folder, const RunState& state) {
  write_history(folder, state.history, task_in(state).scores);
  write_if_possible("eval.json", [&] { write_best(folder, state.best, state.classes); });
  write_if_possible("report.html", [&] { report_on(folder, state); });
}

fs::path rewrite_report(const fs::path& folder) {
  const fs::path file = SnapshotStore(folder).last_file();
  if (!fs::exists(file)) throw InputError("there is no {}; train for an epoch first", file);
  report_on(folder, load_header(file).state);
  return result_file(folder, "report.html");
}

}  // namespace trainer
