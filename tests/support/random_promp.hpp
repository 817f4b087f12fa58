#pragma once

#include <cstdint>

#include "kinema/core/random.hpp"
#include "kinema/primitives/promp.hpp"

namespace kinema::test {

/// A two-dimensional ProMP over one second, with a smooth mean and a full-rank covariance that
/// couples the dimensions.
inline ProMP make_random_promp(std::uint64_t seed, Index basis_size = 12) {
  constexpr Index dimension = 2;
  Random random(seed);
  Matrix mean(dimension, basis_size);
  Matrix shared(2, dimension * basis_size);
  const Eigen::ArrayXd centres = Basis(basis_size).centres();
  const auto draw_curve = [&]() -> Vector { return (2 * centres + random.normal()).sin(); };
  for (Index row = 0; row < dimension; ++row) {
    mean.row(row) = draw_curve();
    for (auto latent : shared.rowwise()) {
      latent.segment(row * basis_size, basis_size) = 0.1 * draw_curve();
    }
  }
  const Matrix own = 0.05 * Matrix::Identity(basis_size, basis_size).replicate(dimension, 1);
  return ProMP({.basis = Basis(basis_size),
                .phase = Phase(1),
                .weight_mean = mean,
                .weight_covariance = {own, shared},
                .position_noise = Vector::Constant(dimension, 1e-12),
                .velocity_noise = {},
                .ranges = Vector::Ones(dimension)});
}

/// The mean at one time.
inline Vector evaluate_mean(const ProMP& model, double time,
                            Derivative derivative = Derivative::position) {
  return model.mean(Vector::Constant(1, time), derivative).row(0);
}

}  // namespace kinema::test
