#include "kernels/development/instantiate.hpp"
#include "kernels/dispatch.hpp"

namespace kinema::kernels {

template <>
const DevelopmentKernels<double>& kernel_table<DevelopmentKernels<double>, compiled_for>() {
  return development_kernels<double>;
}

}  // namespace kinema::kernels
