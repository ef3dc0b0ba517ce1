#include "loader/loader.h"

#include <spdlog/spdlog.h>

#include <cmath>
#include <future>

#include "core/error.h"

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
      if (!abandoned.exchange(true)) result.set_exception(fault = std::current_exception());
    }
  }

  Collator collator;
  const int64_t rows;
  std::atomic<int> tasks;
  std::atomic<int64_t> next_row{0};
  std::atomic<bool> abandoned{false};
  std::exception_ptr fault;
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
  for (const auto& [index, reason] : batch.unreadable) loader_.report_unreadable(index, reason);
  return batch;
}

std::exception_ptr Loader::Stream::fault_within(int64_t batches) {
  if (jobs_.empty()) return nullptr;
  const Dataset& dataset = loader_.dataset();
  const int64_t bytes = std::max<int64_t>(jobs_.front()->rows, 1) * dataset.views() *
                        std::max(dataset.frames(), 1) * dataset.frame_size().area() * kChannels;
  foresight_ = std::clamp<int64_t>((1 << 30) / bytes, 1, batches);
  top_up();
  for (int64_t i = 0; i < std::min(foresight_, std::ssize(jobs_)); ++i) {
    jobs_[i]->ready.wait();
    if (jobs_[i]->fault) return jobs_[i]->fault;
  }
  return nullptr;
}

void Loader::Stream::top_up() {
  // Three batches ride out a slow file. Tiny batches need more, to keep every thread busy.
  const auto enough = [&] {
    return std::ssize(jobs_) >= std::max<int64_t>(3, foresight_ + 2) &&
           std::ssize(jobs_) * std::max<int64_t>(jobs_.front()->rows, 1) >=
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

void Loader::report_unreadable(int64_t index, const std::string& reason) {
  if (!reported_.insert(index).second) return;
  spdlog::warn("{} {}: {}", options_.replace_unreadable ? "replacing" : "leaving out",
               dataset_->name(index), reason);
  check_unreadable(std::ssize(reported_));
}

void Loader::check_unreadable(int64_t count) const {
  if (static_cast<double>(count) >
      std::ceil(max_unreadable_ * static_cast<double>(dataset_->size()))) {
    throw InputError(
        "at least {} of {} samples are unreadable, more than the share of {} that "
        "data_loader.max_unreadable allows; repair or remove those files, which `trainer check` "
        "lists",
        count, dataset_->size(), max_unreadable_);
  }
}

}  // namespace trainer
