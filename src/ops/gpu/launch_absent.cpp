#include "ops/gpu/launch.h"
#include "trainer/core/error.h"

namespace trainer::gpu {

void launch_any(AnyKernel /*kernel*/) { throw Error("this build has no CUDA kernels"); }

}  // namespace trainer::gpu
