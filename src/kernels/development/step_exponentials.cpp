#include "kernels/development/step_exponentials.hpp"

#include "kernels/development/instantiate.hpp"
#include "kernels/dispatch.hpp"

namespace kinema::kernels {
namespace {

template <typename Real>
void exponentiate_steps(const Channel<Real>& channel, std::span<const Segment<Real>> segments,
                        std::pmr::memory_resource& scratch) {
  with_layout(channel, segments, scratch, [&](const auto& algebra, auto& bundle) {
    auto identity = algebra.matrix();
    algebra.add_identity(identity, Simd<Real>::splat(1));
    Walker walker(algebra, channel);
    for (Index step = 0; step < bundle.steps(); ++step) {
      if (channel.skew()) {
        algebra.copy(walker.state(), identity);
      } else {
        walker.restart_from(identity);
      }
      walker.step(bundle.increment(step));
      bundle.store(
          walker.state(), [](const auto& segment) { return segment.forward.states; }, step);
    }
  });
}

template <typename Real>
constexpr StepExponentialKernels<Real> step_exponential_kernels{
    {Simd<Real>::width, exponentiate_steps<Real>, nullptr}};

}  // namespace

template <>
const StepExponentialKernels<float>& kernel_table<StepExponentialKernels<float>, compiled_for>() {
  return step_exponential_kernels<float>;
}

template <>
const StepExponentialKernels<double>& kernel_table<StepExponentialKernels<double>, compiled_for>() {
  return step_exponential_kernels<double>;
}

}  // namespace kinema::kernels
