#pragma once

#include <optional>

#include "core/thread_pool.h"
#include "loader/batch.h"
#include "models/build.h"
#include "runtime/spec.h"
#include "trainer/dist/group.h"

namespace trainer {

/// Where and how a command computes: its device, precision, threads and fellow ranks.
struct Runtime {
  /// Makes the choices that the spec leaves open, and joins the other ranks.
  Runtime(ComputeSpec compute, const InputSpec& input, const Launch& launch);

  /// Returns the spec with its open choices filled in.
  const ComputeSpec& chosen() const { return chosen_; }
  Placement placement() const { return {device, format, group}; }

 private:
  ComputeSpec chosen_;

 public:
  at::Device device;
  std::optional<at::ScalarType> amp_dtype;
  /// The dtype that images are uploaded as.
  at::ScalarType input_dtype;
  at::MemoryFormat format;
  Group group;
  ThreadPool loader_threads;
  Uploader upload;

  /// What one evaluation has found out about this GPU, for the later ones.
  struct InferenceFindings {
    int64_t most_images = INT64_MAX;
    bool can_record = true;
    bool has_replayed = false;
  };
  mutable InferenceFindings inference;
};

}  // namespace trainer
