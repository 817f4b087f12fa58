#pragma once

#include "kinema/core/trajectory.hpp"
#include "kinema/primitives/weight_covariance.hpp"
#include "primitives/learning/phase_grid.hpp"

// Makes a model's pointwise variance follow that of its demonstrations. The prior's variance is
// nearly constant in phase, which suits conditioning but is too high where demonstrations agree.
namespace kinema::internal {

/// Moments of the recorded positions, as (dimension, point), at evenly spaced phases from 0 to 1.
struct PointwiseMoments {
  static constexpr Index point_count = 200;

  Matrix counts;  ///< The number of demonstrations that have a value at the point.
  Matrix means;
  Matrix scatters;  ///< The sums of squared deviations from `means`.

  static PointwiseMoments make_empty(Index dimension_count);
  static Vector make_phases() { return Vector::LinSpaced(point_count, 0, 1); }

  /// Adds to each point the value at its entry of `phases`. `demonstration` spans `phase`, and is
  /// interpolated linearly except across a gap.
  void add(const Trajectory& demonstration, const Phase& phase, const Vector& phases);
};

/// The phase at each of the `normalized_times`, from 0 to 1.
Vector compute_sample_phases(Vector normalized_times, const Phase& phase);

/// What limits a model's variance. The matrices are (dimension, point), in normalised coordinates.
struct Spread {
  PhaseGrid grid;             ///< Its `features` map the weights to the points.
  Index demonstration_count;  ///< At least 2.
  Matrix variances;           ///< Of the fitted demonstrations. The model follows them loosely.
  Matrix upper_bounds;        ///< From `compute_variance_bounds`. The model stays within them.
};

/// The largest predictive variance at each point, from the `scatters` of `counts` values. It is
/// infinite where there are fewer than two.
Matrix compute_variance_bounds(const Matrix& scatters, const Matrix& counts);

/// Lowers the pointwise variance of `covariance`, which has no pins, to the limits of `spread`.
/// `centres` has a point for each weight.
void limit_covariance(WeightCovariance& covariance, const PhaseGrid& centres, const Spread& spread);

/// Subtracts each dimension's `noise` variance from `spread.upper_bounds`, but at most half of
/// them. Returns the bounds on the noise variance.
Matrix reserve_noise(const VectorView& noise, Spread& spread);

/// The `ProMP::Parameters::noise_profile` that keeps the `noise` variances within `bounds`.
Matrix compute_noise_profile(const Vector& noise, const Matrix& bounds, bool is_periodic);

}  // namespace kinema::internal
