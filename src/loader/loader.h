#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <unordered_set>

#include "core/thread_pool.h"
#include "loader/collate.h"

namespace trainer {

/// Loads batches of one data set on a pool of threads, which outlives it and may be shared.
class Loader {
 public:
  /// Batches in the order of their plans. A few are loaded ahead, however many threads there are:
  /// the threads share the rows of a batch. Destroying it abandons the rest.
  class Stream {
   public:
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    /// Blocks for the next batch; nothing after the last.
    std::optional<HostBatch> next();
    /// Blocks until that many batches are loaded, or as many as fit in 1 GiB, and returns what
    /// next() is going to throw for them, if anything. So a run can stop between two updates.
    std::exception_ptr fault_within(int64_t batches);

   private:
    friend class Loader;
    struct Job;

    Stream(Loader& loader, Plans plans);
    void top_up();

    Loader& loader_;
    Plans plans_;
    std::deque<std::shared_ptr<Job>> jobs_;
    int64_t foresight_ = 0;
  };

  Loader(std::shared_ptr<const Dataset> dataset, ThreadPool& pool, CollateOptions options,
         double max_unreadable);

  const Dataset& dataset() const { return *dataset_; }
  std::shared_ptr<const Dataset> shared_dataset() const { return dataset_; }
  /// Sets the frame size of the streams that start after this call.
  void resize(Size frame) { dataset_ = dataset_->resized(frame); }
  Stream stream(Plans plans) { return {*this, std::move(plans)}; }

  /// Throws InputError if that many unreadable samples are more than the allowed share.
  void check_unreadable(int64_t count) const;
  /// Logs a sample the first time, and checks how many there are by now.
  void report_unreadable(int64_t index, const std::string& reason);
  const std::unordered_set<int64_t>& unreadable() const { return reported_; }

 private:
  std::shared_ptr<const Dataset> dataset_;
  ThreadPool& pool_;
  CollateOptions options_;
  double max_unreadable_;
  std::unordered_set<int64_t> reported_;
};

}  // namespace trainer
