#pragma once

#include "kernels/development/backward_compact.hpp"
#include "kernels/development/backward_general.hpp"
#include "kernels/development/bundle.hpp"
#include "kernels/development/forward.hpp"
#include "kernels/development/gradient_sums.hpp"
#include "kernels/development/layouts.hpp"

namespace kinema::kernels {
// Each instruction set has its own copy of these.
namespace {

/// Calls `pass(algebra, bundle)` with the layout that the channel asks for.
template <typename Real, typename Pass>
void with_layout(const Channel<Real>& channel, std::span<const Segment<Real>> segments,
                 std::pmr::memory_resource& scratch, Pass pass) {
  with_algebra(channel, scratch, [&](const auto& algebra) {
    Bundle bundle(algebra, channel, segments);
    pass(algebra, bundle);
  });
}

template <typename Real>
constexpr DevelopmentKernels<Real> development_kernels{
    .lanes = Simd<Real>::width,
    .forward =
        [](const Channel<Real>& channel, std::span<const Segment<Real>> segments,
           std::pmr::memory_resource& scratch) {
          with_layout(channel, segments, scratch, [&](const auto& algebra, auto& bundle) {
            forward(algebra, channel, bundle);
          });
        },
    .backward =
        [](const Channel<Real>& channel, std::span<const Segment<Real>> segments,
           std::pmr::memory_resource& scratch) {
          with_layout(
              channel, segments, scratch,
              [&]<typename Matrices>(const Matrices& algebra, auto& bundle) {
                if (channel.skew()) {
                  GradientSums<Matrices, Symmetry::skew> sums(algebra, channel.dimension, bundle);
                  backward_compact(algebra, channel, bundle, sums);
                } else {
                  GradientSums<Matrices, Symmetry::none> sums(algebra, channel.dimension, bundle);
                  backward_general(algebra, channel, bundle, sums);
                }
              });
        },
};

}  // namespace
}  // namespace kinema::kernels
