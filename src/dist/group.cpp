#include "trainer/dist/group.h"

#include <spdlog/spdlog.h>

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "core/error.h"
#include "core/text.h"
#include "device/accelerator.h"
#include "dist/backends.h"

namespace trainer {
namespace {

using ProcessGroupOwner = c10::intrusive_ptr<c10d::ProcessGroup>;

c10::intrusive_ptr<c10d::Work> all_reduce(c10d::ProcessGroup& backend, const at::Tensor& tensor,
                                          c10d::ReduceOp::RedOpType op) {
  std::vector<at::Tensor> tensors{tensor};
  c10d::AllreduceOptions options;
  options.reduceOp = op;
  return backend.allreduce(tensors, options);
}

// NCCL wants to be shut down. That waits for the other ranks, which after an error may never come.
struct Closer {
  void operator()(c10d::ProcessGroup* /*unowned*/) const {
    try {
      if (std::uncaught_exceptions() > 0) return group->abort();
      group->shutdown();
    } catch (const std::exception& error) {
      spdlog::debug("Closing the process group failed: {}", first_line(error.what()));
    }
  }

  ProcessGroupOwner group;
};

// NCCL's own messages name neither the ranks nor the cause.
void check_gpus(const Group& group, at::Device device) {
  const std::vector<std::string> gpus =
      group.gather_texts(device.is_cpu() ? "" : accelerator::facts_of(device).identity);
  std::map<std::string, size_t> holders;
  for (size_t rank = 0; rank < gpus.size(); ++rank) {
    if (gpus[rank].empty() != gpus[0].empty())
      throw InputError("rank {} differs from rank 0 in device: only one of them has a GPU", rank);
    const size_t first = holders.emplace(gpus[rank], rank).first->second;
    if (first == rank || gpus[rank].empty()) continue;
    throw InputError(
        "ranks {} and {} have the same GPU, but each needs its own; use device=cuda, and see that "
        "CUDA_VISIBLE_DEVICES shows a GPU for each rank",
        first, rank);
  }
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

  const auto group = c10::make_intrusive<c10d::ProcessGroup>(store, rank_, size_);
  // A shared_ptr can be held where ProcessGroup's heavy header is not included.
  backend_ = {group.get(), Closer{group}};
  group->setDefaultBackend(Type::GLOO);
  group->setBackend(at::kCPU, Type::GLOO, make_gloo(under("gloo"), launch, timeout));
  check_gpus(*this, device);
  if (device.is_cpu()) return;
  group->setBackend(device.type(), Type::NCCL, make_nccl(under("nccl"), launch, timeout));
  group->setDefaultBackend(Type::NCCL);
}

void Group::sum(const at::Tensor& tensor) const {
  if (backend_) all_reduce(*backend_, tensor, c10d::ReduceOp::SUM)->wait();
}

void Group::max(const at::Tensor& tensor) const { begin_max(tensor)(); }

std::function<void()> Group::begin_max(const at::Tensor& tensor) const {
  if (!backend_) return [] {};
  return [work = all_reduce(*backend_, tensor, c10d::ReduceOp::MAX)] { work->wait(); };
}

void Group::broadcast(const at::Tensor& tensor) const {
  std::vector<at::Tensor> tensors{tensor};
  if (backend_ && tensor.numel() > 0) backend_->broadcast(tensors)->wait();
}

at::Tensor Group::gather(const at::Tensor& tensor) const {
  if (!backend_) return tensor.unsqueeze(0).clone();
  at::Tensor own = tensor.contiguous().view(-1);
  at::Tensor all = at::empty(size_ * own.numel(), own.options());
  if (own.numel() > 0) backend_->_allgather_base(all, own)->wait();
  std::vector<int64_t> sizes = tensor.sizes().vec();
  sizes.insert(sizes.begin(), size_);
  return all.view(sizes);
}

std::vector<std::string> Group::gather_texts(const std::string& text) const {
  const at::Tensor lengths = gather(at::scalar_tensor(std::ssize(text), at::kLong));
  std::string padded = text;
  padded.resize(lengths.max().item<int64_t>() + 1);
  const at::Tensor all = gather(at::from_blob(padded.data(), {std::ssize(padded)}, at::kByte));
  std::vector<std::string> texts(size_);
  for (int rank = 0; rank < size_; ++rank)
    texts[rank].assign(static_cast<char*>(all[rank].data_ptr()), lengths[rank].item<int64_t>());
  return texts;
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
