#pragma once

#include <algorithm>
#include <complex>
#include <span>
#include <string_view>
#include <type_traits>

#include "kinema/paths/generators.hpp"

#define KINEMA_FOR_EACH_SCALAR(apply) \
  apply(float) apply(double) apply(std::complex<float>) apply(std::complex<double>)

namespace kinema {

template <typename Scalar>
constexpr bool is_complex_v = !std::is_floating_point_v<Scalar>;

template <typename Scalar>
constexpr Index reals_in = is_complex_v<Scalar> ? 2 : 1;

template <typename Scalar>
constexpr std::string_view precision_name = sizeof(RealOf<Scalar>) == 4 ? "float32" : "float64";

/// Scalars as real numbers. The standard lays a complex number out as its two parts.
template <typename Scalar>
auto* as_reals(Scalar* scalars) {
  using Real = RealOf<Scalar>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<Scalar>, const Real, Real>*>(scalars);
}

template <typename Scalar>
auto as_reals(std::span<Scalar> scalars) {
  return std::span(as_reals(scalars.data()), scalars.size() * reals_in<Scalar>);
}

/// The inverse of `as_reals`.
template <typename Scalar, typename Real>
std::span<Scalar> as_scalars(std::span<Real> reals) {
  return {reinterpret_cast<Scalar*>(reals.data()), reals.size() / reals_in<Scalar>};
}

/// Fills an array of m × m matrices with identities.
template <typename Scalar>
void set_identities(std::span<Scalar> matrices, Index m) {
  std::ranges::fill(matrices, Scalar{0});
  for (Index row = 0; row * m < std::ssize(matrices); ++row) {
    matrices[row * m + row % m] = 1;
  }
}

template <typename Real>
bool all_finite(const Real* values, Index count);

template <typename Scalar>
bool all_finite(std::span<Scalar> values) {
  return all_finite(as_reals(values.data()), std::ssize(values) * reals_in<Scalar>);
}

}  // namespace kinema
