#include "kernels/development/instantiate.hpp"
#include "kernels/dispatch.hpp"

namespace kinema::kernels {

template <>
const DevelopmentKernels<float>& kernel_table<DevelopmentKernels<float>, compiled_for>() {
  return development_kernels<float>;
}

}  // namespace kinema::kernels
