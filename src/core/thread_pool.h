#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace trainer {

/// Persistent threads that start tasks in the order given.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);

  /// `task` must not throw. Tasks that have not started when the pool is destroyed are dropped.
  void submit(std::function<void()> task);
  int size() const { return static_cast<int>(threads_.size()); }

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::jthread> threads_;  // last, so that they are joined first
};

}  // namespace trainer
