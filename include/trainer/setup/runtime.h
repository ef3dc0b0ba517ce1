#pragma once

#include <optional>

#include "trainer/config/config.h"
#include "trainer/core/thread_pool.h"
#include "trainer/data/batch.h"
#include "trainer/dist/group.h"
#include "trainer/models/classifier.h"

namespace trainer {

struct ComputeSpec;
struct InputSpec;

/// Where and how a command computes: its device, precision, threads and fellow ranks.
struct Runtime {
  /// Makes the choices that the spec leaves open, and joins the other ranks.
  Runtime(const ComputeSpec& compute, const InputSpec& input, const Launch& launch);

  /// The spec, with those choices.
  const ComputeSpec& chosen() const { return *chosen_; }

 private:
  std::shared_ptr<ComputeSpec> chosen_;

 public:
  at::Device device;
  std::optional<at::ScalarType> amp_dtype;
  /// What the model's images are uploaded as.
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
