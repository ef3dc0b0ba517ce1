#pragma once

#include <ATen/ATen.h>

#include <functional>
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

}  // namespace trainer
