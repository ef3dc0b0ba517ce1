#pragma once

#include <ATen/ATen.h>

#include <c10/core/Event.h>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

namespace trainer {

/// A host tensor to fill and send to `device`. For a GPU it is pinned, and recycled by LibTorch
/// once the copy has finished.
at::Tensor staging_tensor(at::IntArrayRef sizes, at::ScalarType dtype, at::Device device);

/// Runs `work`, which copies to `device` and prepares the tensors that it returns. On a GPU it runs
/// on a stream of its own, beside the steps already queued; only later work waits for it, and the
/// host does not.
std::vector<at::Tensor> run_transfer(at::Device device,
                                     const std::function<std::vector<at::Tensor>()>& work);

/// A tensor on its way to the host. The host can queue more work meanwhile.
class HostCopy {
 public:
  /// Starts the copy. A tensor that is undefined or already on the host is kept as it is.
  explicit HostCopy(const at::Tensor& source);

  /// Waits for this copy, but not for the work that was queued after it.
  const at::Tensor& wait() const;

 private:
  at::Tensor copy_;
  std::optional<c10::Event> done_;
};

/// Keeps the host at most two updates ahead of a GPU. Further ahead, it would only hold more
/// batches in the GPU's memory, and seem to wait for data while the GPU is busy.
class Pacer {
 public:
  explicit Pacer(c10::Device device) : device_(device) {}

  /// Waits until the update before the last is done.
  void begin_update();
  void end_update();

 private:
  c10::Device device_;
  std::deque<c10::Event> unfinished_;
};

}  // namespace trainer
