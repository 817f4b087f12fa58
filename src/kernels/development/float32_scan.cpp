#include "kernels/development/scan.hpp"
#include "kernels/dispatch.hpp"

namespace kinema::kernels {

template <>
const ScanKernels<float>& kernel_table<ScanKernels<float>, compiled_for>() {
  return scan_kernels<float>;
}

}  // namespace kinema::kernels
