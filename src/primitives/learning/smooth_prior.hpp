#pragma once

#include "kinema/primitives/fit_summary.hpp"
#include "kinema/primitives/weight_covariance.hpp"
#include "primitives/learning/phase_grid.hpp"

// The prior that regularises Σw. Everything here is in normalised coordinates.
namespace kinema::internal {

/// R with RᵀR = `covariance`, which may be singular.
Matrix compute_covariance_root(Matrix covariance);

/// Independent, smooth dimensions whose standard deviation is the whole range.
WeightCovariance make_diffuse_covariance(const PhaseGrid& grid, Index dimension_count);

/// A weak prior that a motion is smooth and stays near its range, as pseudo-observations with a
/// noise variance of at least 1. Without it, weights that the samples barely constrain grow without
/// bound in a long gap.
SufficientStatistics make_roughness_penalty(const PhaseGrid& grid);

/// Rows whose outer products add up to the covariance of τ·μ′, for a smooth τ of unit variance.
/// `weight_slopes` is μ′, as (dimension, weight).
Matrix compute_timing_modes(const Matrix& weight_slopes, const PhaseGrid& grid);

/// The M step under an inverse-Wishart prior, which shrinks the weights' sample covariance towards
/// a target with two terms: variation in timing, and independent variation of each dimension with a
/// stationary Matérn-3/2 correlation in phase. Both terms are scaled to the demonstrations.
class SmoothPrior {
 public:
  /// `weights` has a row for each demonstration. `posterior_covariance` stacks the diagonal blocks
  /// of the mean Sₙ, or is empty. `grid` must outlive this.
  SmoothPrior(const Matrix& weights, Matrix posterior_covariance, const PhaseGrid& grid);

  /// Σw, before the variance factor.
  [[nodiscard]] WeightCovariance compute_covariance(const PriorSettings& settings) const;

 private:
  const PhaseGrid* grid_;
  double count_;
  Matrix posterior_covariance_;
  Matrix sample_root_;    // A root of the sample covariance.
  Matrix timing_root_;    // A root of the covariance due to timing.
  Vector own_variances_;  // Each dimension's variance apart from timing, averaged over the phase.
};

/// The prior for `count` demonstrations, without cross-validation.
PriorSettings make_default_prior(Index count);

/// Leave-one-out cross-validation, which predicts each demonstration from its start, middle and
/// end. The prediction errors select the settings. Sets `summary.prior` and `summary.held_out`, if
/// there are at least 3 demonstrations.
void select_prior(const GridSamples& samples, FitSummary& summary);

}  // namespace kinema::internal
