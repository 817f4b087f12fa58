#pragma once

#include <limits>

#include "control/motion_bounds.hpp"

namespace kinema::internal {

/// Turns any reference into commands that are samples of a motion within the bounds, so that their
/// finite differences are within them for any time steps. A feasible reference passes unchanged.
///
/// The invariant is that the state is viable: braking from it in the least time violates no bound.
/// A state is (derivative, coordinate), the bounds on derivatives must be finite, and only the
/// constructor allocates.
class LimitFilter {
 public:
  /// `period` is the usual time step, which sets the bandwidth of the return to the reference.
  LimitFilter(Index coordinate_count, double period)
      : state_(Matrix::Zero(3, coordinate_count)), period_(period) {}

  /// Requires `find_inviable_coordinate(state, bounds) < 0` for the bounds of the later steps.
  void reset(const Matrix& state) noexcept { state_ = state; }
  /// Advances by `time_step` > 0 towards `reference`, which is the state at the end of the step.
  void step(const Matrix& reference, double time_step, const MotionBounds& bounds) noexcept;
  /// Replaces the last step, which started from `previous`, by one of braking.
  void brake_from(const Matrix& previous, double time_step, const MotionBounds& bounds) noexcept;

  [[nodiscard]] const Matrix& state() const noexcept { return state_; }
  /// Whether the last step reached its reference, clamped to the position bounds.
  [[nodiscard]] bool is_on_reference() const noexcept { return is_on_reference_; }

 private:
  Matrix state_;
  double period_;
  bool is_on_reference_ = true;
};

/// The first coordinate in which `state` is not viable, or -1.
Index find_inviable_coordinate(const Matrix& state, const MotionBounds& bounds) noexcept;

/// Advances a viable `state` by `time` seconds of braking in the least time, by default to rest.
/// Returns the time from the given state to rest.
double apply_braking(Matrix& state, const MotionBounds& bounds,
                     double time = std::numeric_limits<double>::infinity()) noexcept;

/// The positions that one coordinate of a viable `state` passes while it brakes in the least time.
struct BrakingRange {
  double min_position;
  double max_position;
  double duration;
};
BrakingRange compute_braking_range(const Matrix& state, Index coordinate,
                                   const MotionBounds& bounds) noexcept;

}  // namespace kinema::internal
