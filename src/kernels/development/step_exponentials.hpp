#pragma once

#include "kernels/development/table.hpp"

namespace kinema::kernels {

/// Its `forward` writes each step's own exponential to `states`, in place of the running product.
/// It has no `backward`.
template <typename Real>
struct StepExponentialKernels : DevelopmentKernels<Real> {};

}  // namespace kinema::kernels
