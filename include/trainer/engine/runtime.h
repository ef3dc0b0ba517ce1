#pragma once

#include <optional>

#include "trainer/config/config.h"
#include "trainer/core/thread_pool.h"
#include "trainer/data/batch.h"
#include "trainer/dist/group.h"
#include "trainer/models/classifier.h"

namespace trainer {

/// Where and how a command computes: its device, precision, threads and fellow ranks.
struct Runtime {
  /// Replaces the config's automatic choices with what was chosen, and joins the other ranks.
  Runtime(Config& config, const Launch& launch);

  at::Device device;
  std::optional<at::ScalarType> amp_dtype;
  /// What the model's images are uploaded as.
  at::ScalarType input_dtype;
  at::MemoryFormat format;
  Group group;
  ThreadPool loader_threads;
  Uploader upload;
};

}  // namespace trainer
