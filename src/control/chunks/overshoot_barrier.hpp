#pragma once

#include "control/chunks/chunk_plan.hpp"

namespace kinema::internal {

/// A closed interval of positions.
struct PositionRange {
  double min;
  double max;
};

/// The range of a column's targets at `knot_count` knots from `first_knot`. It extends beyond a
/// target at which the motion reverses, since the spline rounds that off and does not ring.
PositionRange find_target_range(const ChunkPlan& plan, Index column, Index first_knot,
                                Index knot_count) noexcept;

/// A discrete-time control barrier function that keeps a uniform cubic spline within a range. The
/// spline lies in the convex hull of its control points c, and the bound on its jerk is
///
///     (E − p)³ (max − c) ≥ 0
///
/// with the shift operator E and a pole p in (0, 1). So it nears a bound no faster than a
/// critically damped system does, and a spline that stays clear of both bounds is unchanged.
class OvershootBarrier {
 public:
  /// `state` is the position, velocity and acceleration at a knot.
  OvershootBarrier(const Eigen::Vector3d& state, double knot_spacing) noexcept;

  /// The smallest range that contains `range`, and in which the barrier can keep the spline.
  [[nodiscard]] PositionRange widen_range(const PositionRange& range) const noexcept;
  /// The nearest jerk to `jerk` that keeps the spline within a result of `widen_range`.
  [[nodiscard]] double limit_jerk(double jerk, const PositionRange& range) const noexcept;

 private:
  double knot_spacing_;
  // The last control point that the state determines, and its backward differences.
  double second_difference_, first_difference_, control_point_;
};

}  // namespace kinema::internal
