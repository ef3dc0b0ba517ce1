#include "train/unreadable.h"

#include "core/error.h"

namespace trainer {

void recall_unreadable(Run& run) {
  const Group& group = run.runtime.group;
  const Dataset& dataset = run.train_loader.dataset();
  const std::vector<int64_t>& before = run.state.unreadable;
  for (size_t i = group.rank(); i < before.size(); i += group.size()) {
    try {
      if (before[i] >= 0 && before[i] < dataset.size()) load_strip(dataset, before[i]);
    } catch (const InputError& error) {
      run.train_loader.report_unreadable(before[i], error.what());
    }
  }
}

void pool_unreadable(Run& run) {
  std::set<int64_t> all;
  for (const std::string& text :
       run.runtime.group.gather_texts(Json(run.train_loader.unreadable()).dump()))
    all.merge(Json::parse(text).get<std::set<int64_t>>());
  run.state.unreadable.assign(all.begin(), all.end());
}

}  // namespace trainer
