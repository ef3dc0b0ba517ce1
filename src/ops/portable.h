#pragma once

// For arithmetic that both a CPU and a GPU run.
#ifdef __CUDACC__
#define TRAINER_PORTABLE __host__ __device__ __forceinline__
#else
#define TRAINER_PORTABLE [[gnu::always_inline]] inline
#endif
