#pragma once

#include <chrono>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "trainer/dist/launch.h"

namespace trainer {

using StorePtr = c10::intrusive_ptr<c10d::Store>;
using BackendPtr = c10::intrusive_ptr<c10d::Backend>;

/// Connects to the run's store and waits for every rank. The error names those that are missing.
StorePtr rendezvous(const Launch& launch, std::chrono::milliseconds timeout);

BackendPtr make_gloo(const StorePtr& store, const Launch& launch,
                     std::chrono::milliseconds timeout);
BackendPtr make_nccl(const StorePtr& store, const Launch& launch,
                     std::chrono::milliseconds timeout);

}  // namespace trainer
