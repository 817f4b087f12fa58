#include "cuda/device_memory.hpp"
#include "kernels/cuda/grid.hpp"
#include "laws/backend.hpp"

namespace kinema::test {

using kernels::cuda::check;

std::vector<std::string> backends() {
  return {"gpu"};
}

Index long_path_length() {
  return 20'000;
}

std::shared_ptr<void> device_allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate");
  return {memory, cudaFree};
}

void device_copy(void* target, const void* source, std::size_t bytes) {
  check(cudaMemcpy(target, source, bytes, cudaMemcpyDefault), "copy");
}

}  // namespace kinema::test
