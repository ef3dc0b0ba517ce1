#include "core/error.h"
#include "ops/gpu/launch.h"

namespace trainer::gpu {

void launch_any(AnyKernel /*kernel*/) { throw Error("this build has no CUDA kernels"); }

}  // namespace trainer::gpu
