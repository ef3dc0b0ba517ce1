#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace trainer::simulator {

/// Carries out any operator for the device with its CPU kernel, under CUDA's rules.
void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace trainer::simulator
