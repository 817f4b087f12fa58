#pragma once

#include "kinema/core/matrix.hpp"

namespace kinema::internal {

/// The posterior mean of a cubic spline q with uniform knots, given a target y at each knot and a
/// Gaussian prior on the jerk. From a given initial state, it minimises
///
///     Σₖ (qₖ − yₖ)² + smoothing⁶ q⃛ₖ²
///
/// where the last target is held for ever. Eliminating the knots of this banded system from the
/// last to the first is a Riccati recursion. It leaves one setpoint for each knot, and the jerk is
/// linear in that setpoint and the state. So the elimination needs no state, and can run in another
/// thread than the playback.
class SplineSmoother {
 public:
  static constexpr double knots_per_time_constant = 2;

  explicit SplineSmoother(double smoothing);

  /// Writes a row of `setpoints` for each row of `targets`. `costates` is a (3, column) workspace.
  void compute_setpoints(const MatrixView& targets, Matrix& setpoints,
                         Matrix& costates) const noexcept;
  /// The jerk from a knot to the next.
  [[nodiscard]] double compute_jerk(double setpoint, double position, double velocity,
                                    double acceleration) const noexcept {
    return gains_[0] * (setpoint - position) - gains_[1] * velocity - gains_[2] * acceleration;
  }

 private:
  Eigen::Vector3d gains_;
  // With the knot spacing as the unit of time.
  Eigen::Matrix3d costate_transition_;
  Eigen::Vector3d costate_per_target_;
  Eigen::Vector3d setpoint_per_costate_;
};

}  // namespace kinema::internal
