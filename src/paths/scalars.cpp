#include "paths/scalars.hpp"

#include "kernels/dispatch.hpp"
#include "kernels/samples.hpp"

namespace kinema {

template <typename Real>
bool all_finite(const Real* values, Index count) {
  return kernels::active<kernels::SampleKernels<Real>>().all_finite(values, count);
}

template bool all_finite(const float*, Index);
template bool all_finite(const double*, Index);

}  // namespace kinema
