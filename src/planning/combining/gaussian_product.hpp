#pragma once

#include "planning/combining/projection.hpp"

namespace kinema::internal {

/// A Gaussian with the covariance diag(`diagonal`) + `loadings` `loadings`ᵀ.
struct FactorGaussian {
  Matrix means;     ///< (coordinate, any): several means with this covariance.
  Vector diagonal;  ///< Positive.
  Matrix loadings;  ///< (coordinate, latent)
};

/// The normalised product of two densities. Its latents are those of `first` and then of `second`.
/// Its loadings are a smooth function of theirs, so a sequence of products defines smooth motions.
/// For a fixed latent count, the cost is linear in the coordinate count.
FactorGaussian multiply_gaussians(const FactorGaussian& first, const FactorGaussian& second);

/// The forward differences of the rows.
inline Matrix compute_row_differences(const Matrix& values) {
  return values.bottomRows(values.rows() - 1) - values.topRows(values.rows() - 1);
}

/// The ProMP whose marginal at each of `motion.times` is the product of the operands' marginals.
/// `activations` and `inflation` are (time, operand). `inflation` is added to an operand's
/// variances, in units of their time average. `max_step` bounds a transition's rate per time step.
ProMP project_product(SampledMotion motion, const Matrix& activations, const Matrix& inflation,
                      double max_step);

}  // namespace kinema::internal
