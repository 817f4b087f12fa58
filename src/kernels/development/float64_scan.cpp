#include "kernels/development/scan.hpp"
#include "kernels/dispatch.hpp"

namespace kinema::kernels {

template <>
const ScanKernels<double>& kernel_table<ScanKernels<double>, compiled_for>() {
  return scan_kernels<double>;
}

}  // namespace kinema::kernels
