#include "dist/data_parallel.h"

#include <torch/version.h>

#include <algorithm>
#include <torch/csrc/distributed/c10d/comm.hpp>
#include <torch/csrc/distributed/c10d/reducer.hpp>

namespace trainer {
namespace {

using ProcessGroupPtr = c10::intrusive_ptr<c10d::ProcessGroup>;

// Last layers first, which is roughly the order in which their gradients appear. The small first
// bucket is thus sent last, when nothing is left to overlap with.
std::vector<std::vector<size_t>> assign_buckets(const std::vector<at::Tensor>& parameters) {
  auto buckets = std::get<0>(c10d::compute_bucket_assignment_by_size(
      parameters, {c10d::kDefaultFirstBucketBytes, c10d::kDefaultBucketBytesCap}));
  std::ranges::reverse(buckets);
  return buckets;
}

class CompressingHook final : public c10d::CppCommHookInterface<ProcessGroupPtr> {
 public:
  CompressingHook(ProcessGroupPtr group, at::ScalarType dtype)
      : CppCommHookInterface(std::move(group)), dtype_(dtype) {}

  c10::intrusive_ptr<c10::ivalue::Future> runHook(c10d::GradBucket& bucket) override {
    const at::Tensor& buffer = bucket.getBuffer();
    // Dividing first keeps the sum inside float16's range.
    std::vector<at::Tensor> compressed{buffer.div_(state_->getSize()).to(dtype_)};
    return state_->allreduce(compressed)
        ->getFuture()
        ->then(
            [buffer](c10::ivalue::Future& sum) -> c10::IValue {
              return buffer.copy_(sum.value().toTensorVector()[0]);
            },
            c10::TensorType::get());
  }

 private:
  at::ScalarType dtype_;
};

}  // namespace

class DataParallel::Reducer : public c10d::Reducer {
 public:
  Reducer(const ProcessGroupPtr& group, const std::vector<at::Tensor>& parameters)
      : c10d::Reducer(parameters, assign_buckets(parameters), group,
                      /*expect_sparse_gradients=*/{}, c10d::kDefaultBucketBytesCap,
                      /*find_unused_parameters=*/false, /*gradient_as_bucket_view=*/true,
                      /*param_names=*/{}, c10d::kDefaultFirstBucketBytes,
                      /*skip_all_reduce_unused_params=*/false, /*use_python_reducer=*/false
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 11
                      ,
                      /*bucket_bytes_cap_list=*/{}
#endif
        ) {
    // Python rearranges the buckets after the first step. That changes the order of additions, so
    // the first step after a resume would round differently from the unbroken run's.
    has_rebuilt_bucket_ = true;
  }
};

DataParallel::DataParallel(const Group& group, const std::vector<at::Tensor>& parameters,
                           std::optional<at::ScalarType> allreduce_dtype) {
  if (group.size() == 1) return;
  reducer_ = std::make_unique<Reducer>(group.process_group(), parameters);
  if (allreduce_dtype) {
    reducer_->register_comm_hook(
        std::make_unique<CompressingHook>(group.process_group(), *allreduce_dtype));
  }
}

DataParallel::~DataParallel() = default;

void DataParallel::backward(const at::Tensor& loss, bool average) {
  if (reducer_ && average) {
    reducer_->prepare_for_forward();  // only counts iterations, so it may follow the forward pass
    reducer_->prepare_for_backward({});
  }
  loss.backward();
}

}  // namespace trainer
