#include "runtime/step_graph.h"

#include <spdlog/spdlog.h>

#include "core/text.h"

namespace trainer {
namespace {

// In these warm-up runs, cuDNN picks its algorithms and the libraries take their workspaces.
constexpr int kRunsBeforeRecording = 2;

template <class AnyBatch>
auto parts_of(AnyBatch& batch) {
  return std::array{&batch.images, &batch.targets.labels, &batch.targets.partner_labels,
                    &batch.targets.own_shares, &batch.targets.teacher_outputs};
}

}  // namespace

at::Tensor StepGraph::run(const Batch& batch) {
  if (!recorder_) return step_(batch);
  const auto sources = parts_of(batch);
  const auto buffers = parts_of(input_);
  if (!input_.images.defined() || input_.images.sizes() != batch.images.sizes()) {
    release();
    input_ = batch;
    for (at::Tensor* buffer : buffers) {
      if (buffer->defined()) *buffer = at::empty_like(*buffer);
    }
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i]->defined()) buffers[i]->copy_(*sources[i]);
  }
  if (runs_with_this_shape_++ == kRunsBeforeRecording) record();
  if (!replay_) return step_(input_);
  replay_();
  return outcome_.clone();
}

void StepGraph::release() {
  replay_ = nullptr;
  runs_with_this_shape_ = 0;
  input_ = {};
  outcome_.reset();
}

void StepGraph::record() {
  try {
    replay_ = recorder_([this] { outcome_ = step_(input_); });
  } catch (const std::exception& error) {
    spdlog::warn("{} run without a CUDA graph, since recording one failed: {}", work_,
                 first_line(error.what()));
    recorder_ = nullptr;
    outcome_.reset();
  }
}

}  // namespace trainer
