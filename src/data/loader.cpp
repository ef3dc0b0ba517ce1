#include "trainer/data/loader.h"

#include <spdlog/spdlog.h>

#include <cmath>
#include <future>

#include "trainer/core/error.h"

namespace trainer {

// One batch in the making. It owns all that it uses, so it may outlive its stream.
struct Loader::Stream::Job {
  Job(const Loader& loader, BatchPlan plan)
      : collator(loader.dataset_, loader.options_, std::move(plan)),
        rows(collator.rows()),
        tasks(static_cast<int>(std::clamp<int64_t>(rows, 1, loader.pool_.size()))) {}

  // Takes rows until none are left. The last thread to run out finishes the batch.
  void work() noexcept {
    try {
      for (int64_t row = 0; !abandoned && (row = next_row++) < rows;) collator.load_row(row);
      if (--tasks == 0 && !abandoned) result.set_value(collator.finish());
    } catch (...) {
      if (!abandoned.exchange(true)) result.set_exception(std::current_exception());
    }
  }

  Collator collator;
  const int64_t rows;
  std::atomic<int> tasks;
  std::atomic<int64_t> next_row{0};
  std::atomic<bool> abandoned{false};
  std::promise<HostBatch> result;
  std::future<HostBatch> ready = result.get_future();
};

Loader::Stream::Stream(Loader& loader, Plans plans) : loader_(loader), plans_(std::move(plans)) {
  top_up();
}

Loader::Stream::~Stream() {
  for (const auto& job : jobs_) job->abandoned = true;
}

std::optional<HostBatch> Loader::Stream::next() {
  if (jobs_.empty()) return std::nullopt;
  const std::shared_ptr<Job> job = std::move(jobs_.front());
  jobs_.pop_front();
  top_up();
  HostBatch batch = job->ready.get();
  for (const auto& [index, reason] : batch.unreadable) {
    if (!loader_.reported_.insert(index).second) continue;
    spdlog::warn("{} {}: {}", loader_.options_.replace_unreadable ? "replacing" : "leaving out",
                 loader_.dataset_->name(index), reason);
    loader_.check_unreadable(std::ssize(loader_.reported_));
  }
  return batch;
}

void Loader::Stream::top_up() {
  // Three batches ride out a slow file. Tiny batches need more, to keep every thread busy.
  const auto enough = [&] {
    return jobs_.size() >= 3 && std::ssize(jobs_) * std::max<int64_t>(jobs_.front()->rows, 1) >=
                                    int64_t{2} * loader_.pool_.size();
  };
  while (!enough()) {
    std::optional<BatchPlan> plan = plans_();
    if (!plan) return;
    const auto job = jobs_.emplace_back(std::make_shared<Job>(loader_, std::move(*plan)));
    for (int task = job->tasks; task > 0; --task) loader_.pool_.submit([job] { job->work(); });
  }
}

Loader::Loader(std::shared_ptr<const Dataset> dataset, ThreadPool& pool, CollateOptions options,
               double max_unreadable)
    : dataset_(std::move(dataset)),
      pool_(pool),
      options_(std::move(options)),
      max_unreadable_(max_unreadable) {}

void Loader::check_unreadable(int64_t count) const {
  if (static_cast<double>(count) >
      std::ceil(max_unreadable_ * static_cast<double>(dataset_->size()))) {
    throw InputError(
        "at least {} of {} samples are unreadable, more than the share of {} that "
        "data_loader.max_unreadable allows; repair or remove the files listed above",
        count, dataset_->size(), max_unreadable_);
  }
}

}  // namespace trainer
