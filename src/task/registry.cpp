#include "core/error.h"
#include "core/text.h"
#include "task/task.h"

namespace trainer {

// A line for each task, whose file defines that function.
#define TRAINER_TASKS(TASK) \
  TASK(classification_task) \
  TASK(multilabel_task)     \
  TASK(regression_task)

#define TRAINER_DECLARE(entry) TaskEntry entry();
#define TRAINER_CALL(entry) entry(),
TRAINER_TASKS(TRAINER_DECLARE)

namespace {

const std::vector<TaskEntry>& all_tasks() {
  static const std::vector<TaskEntry> tasks{TRAINER_TASKS(TRAINER_CALL)};
  return tasks;
}

}  // namespace

const TaskEntry& find_task(const std::string& name) {
  std::vector<std::string> names;
  for (const TaskEntry& entry : all_tasks()) {
    if (entry.name == name) return entry;
    names.push_back(entry.name);
  }
  throw InputError("found '{}', expected one of {}; the nearest is '{}'", to_valid_utf8(name),
                   fmt::join(names, ", "), nearest(name, names));
}

std::shared_ptr<const Task> make_task(const TaskSpec& spec, const LossSpec& loss,
                                      at::Device device) {
  return find_task(spec.name).make(spec, loss, device);
}

}  // namespace trainer
