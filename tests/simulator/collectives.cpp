// Takes the place of dist/nccl.cpp: Gloo, on the bytes behind the simulated device's tensors.

#include <spdlog/spdlog.h>

#include "dist/backends.h"
#include "simulator/timeline.h"
#include "trainer/dist/group.h"

namespace trainer {
namespace {

using Tensors = std::vector<at::Tensor>;
using WorkPtr = c10::intrusive_ptr<c10d::Work>;

class SimulatedNccl final : public c10d::Backend {
 public:
  explicit SimulatedNccl(BackendPtr gloo)
      : Backend(gloo->getRank(), gloo->getSize()), gloo_(std::move(gloo)) {}
  SimulatedNccl(const SimulatedNccl&) = delete;
  SimulatedNccl& operator=(const SimulatedNccl&) = delete;
  ~SimulatedNccl() override {
    if (!closed_) spdlog::warn("the process group was never shut down");
  }

  void shutdown() override { closed_ = true; }
  void abort() override { closed_ = true; }

  WorkPtr allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    return through_gloo(tensors, [&](Tensors& views) { return gloo_->allreduce(views, options); });
  }
  WorkPtr broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    return through_gloo(tensors, [&](Tensors& views) { return gloo_->broadcast(views, options); });
  }
  WorkPtr _allgather_base(at::Tensor& all, at::Tensor& own,
                          const c10d::AllgatherOptions& options) override {
    return through_gloo({all, own}, [&](Tensors& views) {
      return gloo_->_allgather_base(views[0], views[1], options);
    });
  }

 private:
  static WorkPtr through_gloo(const Tensors& tensors,
                              const std::function<WorkPtr(Tensors&)>& start) {
    simulator::refuse_while_recording("a collective");
    Tensors views;
    for (const at::Tensor& tensor : tensors) {
      TORCH_CHECK(tensor.is_non_overlapping_and_dense(), "NCCL takes only dense tensors");
      TORCH_CHECK(tensor.device().index() == simulator::current_index(),
                  "it is another rank's device");
      simulator::note_operand(tensor);
      views.push_back(simulator::host_view(tensor));
    }
    start(views)->wait();
    simulator::note_operator("collective", {});
    const auto done = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    done->markCompleted(tensors);
    return c10d::Work::create_from_future(done);
  }

  BackendPtr gloo_;
  bool closed_ = false;
};

}  // namespace

BackendPtr make_nccl(const StorePtr& store, const Launch& launch,
                     std::chrono::milliseconds timeout) {
  return c10::make_intrusive<SimulatedNccl>(make_gloo(store, launch, timeout));
}

std::string nccl_version() { return "no NCCL"; }

}  // namespace trainer
