#pragma once

// Marks for code that is compiled both for the CPU and, by nvcc, for the GPU.

#define KINEMA_INLINE __attribute__((always_inline))

#ifdef __CUDACC__
#define KINEMA_PORTABLE __host__ __device__
// A call would force a thread's matrices out of its registers.
#define KINEMA_APART __host__ __device__ KINEMA_INLINE
#define KINEMA_UNROLL
#else
#define KINEMA_PORTABLE
/// For long or rare code, which would only swell its callers.
#define KINEMA_APART [[gnu::noinline]]
#define KINEMA_UNROLL _Pragma("GCC unroll 16")
#endif
