#include "trainer/dist/group.h"

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "dist/backends.h"
#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

void all_reduce(c10d::ProcessGroup& backend, const at::Tensor& tensor,
                c10d::ReduceOp::RedOpType op) {
  std::vector<at::Tensor> tensors{tensor};
  c10d::AllreduceOptions options;
  options.reduceOp = op;
  backend.allreduce(tensors, options)->wait();
}

}  // namespace

Group::Group(const Launch& launch, at::Device device, double timeout_seconds)
    : rank_(launch.rank), size_(launch.size) {
  if (size_ == 1) return;
  using Type = c10d::ProcessGroup::BackendType;
  const std::chrono::milliseconds timeout(std::llround(timeout_seconds * 1000));
  const StorePtr store = rendezvous(launch, timeout);
  const auto under = [&](const char* name) {
    return c10::make_intrusive<c10d::PrefixStore>(name, store);
  };

  auto group = c10::make_intrusive<c10d::ProcessGroup>(store, rank_, size_);
  group->setDefaultBackend(device.is_cuda() ? Type::NCCL : Type::GLOO);
  group->setBackend(at::kCPU, Type::GLOO, make_gloo(under("gloo"), launch, timeout));
  if (device.is_cuda())
    group->setBackend(at::kCUDA, Type::NCCL, make_nccl(under("nccl"), launch, timeout));
  // A shared_ptr can be held where ProcessGroup's heavy header is not included.
  backend_ = {std::make_shared<decltype(group)>(group), group.get()};
}

void Group::sum(const at::Tensor& tensor) const {
  if (backend_) all_reduce(*backend_, tensor, c10d::ReduceOp::SUM);
}

void Group::max(const at::Tensor& tensor) const {
  if (backend_) all_reduce(*backend_, tensor, c10d::ReduceOp::MAX);
}

void Group::broadcast(const at::Tensor& tensor) const {
  std::vector<at::Tensor> tensors{tensor};
  if (backend_ && tensor.numel() > 0) backend_->broadcast(tensors)->wait();
}

at::Tensor Group::gather(const at::Tensor& tensor) const {
  at::Tensor all = tensor.unsqueeze(0).repeat_interleave(size_, 0);
  std::vector<std::vector<at::Tensor>> outputs{all.unbind()};
  std::vector<at::Tensor> inputs{tensor.contiguous()};
  if (backend_ && tensor.numel() > 0) backend_->allgather(outputs, inputs)->wait();
  return all;
}

std::string Group::broadcast(std::string bytes) const {
  const at::Tensor length = at::scalar_tensor(std::ssize(bytes), at::kLong);
  broadcast(length);
  bytes.resize(length.item<int64_t>());
  broadcast(at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte));
  return bytes;
}

c10::intrusive_ptr<c10d::ProcessGroup> Group::process_group() const {
  return c10::intrusive_ptr<c10d::ProcessGroup>::reclaim_copy(backend_.get());
}

std::optional<std::string> explain_lost_rank(const std::exception& error) {
  // Gloo's exception types are not in LibTorch's headers, but its messages name its source files.
  // NCCL's messages explain themselves.
  const std::string_view detail = first_line(error.what());
  if (detail.find("gloo/") == std::string_view::npos) return std::nullopt;
  const bool timed_out = to_lower(detail).find("timed out") != std::string::npos;
  return fmt::format("{}. Running the same command again resumes from the newest snapshot.\n  {}",
                     timed_out
                         ? "another rank did not answer within dist_timeout; it hangs or is cut off"
                         : "lost contact with another rank, which failed or was killed",
                     detail);
}

}  // namespace trainer
