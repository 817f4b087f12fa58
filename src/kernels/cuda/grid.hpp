#pragma once

#include <functional>

#include "kernels/portable.hpp"
#include "kinema/core/index.hpp"

#ifdef __CUDACC__
#include <cuda_runtime.h>

#include <string>

#include "kinema/core/error.hpp"
#endif

// All that the GPU's programs use of CUDA. Without nvcc it is only declared: the tests define it on
// the host, with a fibre for each thread.

namespace kinema::kernels::cuda {

constexpr int warp_threads = 32;
constexpr int max_block_threads = 256;

constexpr Index divide_rounding_up(Index value, Index divisor) {
  return (value + divisor - 1) / divisor;
}

struct Launch {
  Index blocks;
  int threads;
  Index shared_bytes;
  void* stream;
};

#ifdef __CUDA_ARCH__
#define KINEMA_PRAGMA(text) _Pragma(#text)
#define KINEMA_DEVICE_UNROLL(count) KINEMA_PRAGMA(unroll count)
#else
#define KINEMA_DEVICE_UNROLL(count)
#endif

#ifdef __CUDACC__

#ifdef __CUDA_ARCH__
#define KINEMA_ON_DEVICE(...) __VA_ARGS__
#else
#define KINEMA_ON_DEVICE(...) __builtin_trap()
#endif

KINEMA_PORTABLE inline Index block_index() {
  KINEMA_ON_DEVICE(return blockIdx.x);
}
KINEMA_PORTABLE inline int thread_index() {
  KINEMA_ON_DEVICE(return threadIdx.x);
}
KINEMA_PORTABLE inline int block_threads() {
  KINEMA_ON_DEVICE(return blockDim.x);
}
KINEMA_PORTABLE inline void sync_block() {
  KINEMA_ON_DEVICE(__syncthreads());
}
KINEMA_PORTABLE inline void* shared_memory() {
  KINEMA_ON_DEVICE(extern __shared__ float4 memory[]; return memory);
}

template <typename Real>
KINEMA_PORTABLE void atomic_add([[maybe_unused]] Real* target, [[maybe_unused]] Real value) {
  KINEMA_ON_DEVICE(atomicAdd(target, value));
}

KINEMA_PORTABLE inline bool warp_any([[maybe_unused]] bool holds) {
  KINEMA_ON_DEVICE(return __any_sync(~0U, holds) != 0);
}

/// Over each run of so many threads. All get the same bits, and so take the same branch on it.
template <typename Real>
KINEMA_PORTABLE Real warp_sum(Real value, int threads) {
  KINEMA_DEVICE_UNROLL(5)
  for (int distance = 1; distance < warp_threads; distance *= 2) {
    if (distance < threads) {
      KINEMA_ON_DEVICE(value += __shfl_xor_sync(~0U, value, distance));
    }
  }
  return value;
}

inline void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) {
    throw Error(std::string("CUDA failed to ") + action + ": " + cudaGetErrorString(status));
  }
}

template <typename Program>
__global__ void __launch_bounds__(max_block_threads) run_program(const Program program) {
  program();
}

/// The most shared memory that a block can have on the device.
inline Index get_max_shared_bytes(int device) {
  int bytes = 0;
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "read the device's limits");
  return bytes;
}

/// Whether the build has a binary for the current device, or PTX that its driver can compile.
template <typename Program>
bool has_device_code() {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, run_program<Program>);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
      status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilerNotFound) {
    cudaGetLastError();  // Clears the error, which the next launch would otherwise report.
    return false;
  }
  check(status, "load a kernel");
  return true;
}

template <typename Program>
void launch(const Launch& shape, const Program& program) {
  if (shape.blocks == 0) {
    return;
  }
  // More than this has to be asked for. The same amount is asked each time, so threads cannot race.
  if (shape.shared_bytes > 48 * 1024) {
    int device = 0;
    check(cudaGetDevice(&device), "find the current device");
    check(cudaFuncSetAttribute(run_program<Program>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(get_max_shared_bytes(device))),
          "reserve shared memory");
  }
  run_program<<<static_cast<unsigned>(shape.blocks), shape.threads, shape.shared_bytes,
                static_cast<cudaStream_t>(shape.stream)>>>(program);
  check(cudaGetLastError(), "launch a kernel");
}

/// Makes a device the current one for as long as it lives.
class DeviceScope {
 public:
  explicit DeviceScope(int device) {
    check(cudaGetDevice(&previous_), "find the current device");
    check(cudaSetDevice(device), "select the device");
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  // This device was current a moment ago, and a destructor has nobody to tell.
  ~DeviceScope() { cudaSetDevice(previous_); }

 private:
  int previous_ = 0;
};

#else

Index block_index();
int thread_index();
int block_threads();
void sync_block();
void* shared_memory();
bool warp_any(bool holds);
double warp_sum(double value, int threads);
void launch(const Launch& shape, const std::function<void()>& program);
Index get_max_shared_bytes(int device);

template <typename Program>
bool has_device_code() {
  return true;
}

template <typename Real>
void atomic_add(Real* target, Real value) {
  *target += value;
}

struct DeviceScope {
  explicit DeviceScope(int /*device*/) {}
};

#endif

KINEMA_PORTABLE inline Index get_global_thread_index() {
  return block_index() * block_threads() + thread_index();
}

template <typename Item>
KINEMA_PORTABLE Item* shared_at(Index bytes) {
  return reinterpret_cast<Item*>(static_cast<char*>(shared_memory()) + bytes);
}

/// The threads of a block, working together. `sum` takes the first `reserved_bytes` of shared
/// memory.
struct Block {
  static constexpr Index reserved_bytes = 64;

  KINEMA_PORTABLE static int rank() { return thread_index(); }
  KINEMA_PORTABLE static int size() { return block_threads(); }
  KINEMA_PORTABLE static void sync() { sync_block(); }

  /// Over each run of so many threads: a part of a warp, or the whole block.
  template <typename Real>
  KINEMA_PORTABLE static Real sum(Real value, int threads) {
    value = static_cast<Real>(warp_sum(value, threads < warp_threads ? threads : warp_threads));
    if (threads <= warp_threads) {
      return value;
    }
    auto* of_warps = shared_at<Real>(0);
    if (rank() % warp_threads == 0) {
      of_warps[rank() / warp_threads] = value;
    }
    sync();
    value = 0;
    KINEMA_DEVICE_UNROLL(1)
    for (int warp = 0; warp < threads / warp_threads; ++warp) {
      value += of_warps[warp];
    }
    sync();
    return value;
  }
};

}  // namespace kinema::kernels::cuda
