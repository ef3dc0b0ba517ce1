#pragma once

namespace trainer {

/// Switches between our kernels and LibTorch's, for the whole process.
void set_fast_kernels(bool enabled);
bool fast_kernels();

}  // namespace trainer
