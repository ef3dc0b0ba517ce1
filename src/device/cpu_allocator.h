#pragma once

namespace trainer {

/// Makes LibTorch take large CPU tensors from an Arena. malloc returns them to the system after
/// every step, and faulting the pages back in costs up to a fifth of the next.
void install_cpu_allocator();

}  // namespace trainer
