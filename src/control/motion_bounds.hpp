#pragma once

#include <array>
#include <numbers>

#include "primitives/correction/coordinate_limits.hpp"

namespace kinema::internal {

/// The peak velocity, acceleration and jerk of a minimum-jerk stroke of unit length and duration.
inline constexpr std::array unit_stroke_peaks{1.875, 10 / std::numbers::sqrt3, 60.0};

/// Bounds on each coordinate.
struct MotionBounds {
  Vector min_position;
  Vector max_position;
  Matrix max_derivatives;  ///< (3, coordinate): velocity, acceleration and jerk.
};

/// The same limits, with each bound on an angular norm replaced by a box that satisfies it.
MotionBounds to_motion_bounds(const CoordinateLimits& limits, const Chart& chart);

/// The time in which a quintic brings each entry of `offset` to zero within `max_derivatives`, if
/// it were the only one. `offset` is (derivative, coordinate), and NaN counts as zero.
double compute_transition_time(const MatrixView& offset, const Matrix& max_derivatives) noexcept;

/// The bounds of a player: the robot's limits, and defaults from the model where there are none.
/// Only the constructor allocates.
class PlayerBounds {
 public:
  /// `extent` encloses the model's path. `ranges` is empty or has the demonstrated ranges, with
  /// zero for a coordinate that does not clearly move.
  PlayerBounds(const MotionBounds& limits, const MotionBounds& extent, const Vector& ranges,
               double duration, const Chart& chart);

  /// Widens the defaults, so that they never restrict a requested speed.
  void allow_speed(double speed) noexcept;
  /// Adds `robot_limits` to the constructor's, and widens the defaults to those of `previous`.
  void inherit(const PlayerBounds& previous, const MotionBounds& robot_limits) noexcept;
  /// Takes those of a plan's stored limits for which there is no limit yet.
  void add_missing_limits(const ProMP::Parameters& plan) noexcept;
  void shift_default_positions(const Vector& shift) noexcept;

  [[nodiscard]] bool has_limits() const noexcept { return has_limits_; }
  /// What a plan must satisfy in real time. Every bound on a derivative is finite.
  [[nodiscard]] const MotionBounds& planning() const noexcept { return planning_; }
  /// What the limit filter enforces: the same limits, with wider defaults.
  [[nodiscard]] const MotionBounds& filtering() const noexcept { return filtering_; }
  /// Derivative bounds on the model's clock: for a transition in the least time, and for one at the
  /// pace of the demonstrations, or a quarter of the robot's if that is faster.
  [[nodiscard]] const Matrix& fastest() const noexcept { return fastest_; }
  [[nodiscard]] const Matrix& preferred() const noexcept { return preferred_; }
  /// The highest speed, up to 1, at which the unchanged model satisfies the limits.
  [[nodiscard]] double model_speed() const noexcept { return model_speed_; }
  /// A typical displacement of each coordinate.
  [[nodiscard]] const Vector& scales() const noexcept { return scales_; }

 private:
  void update() noexcept;

  MotionBounds own_limits_, limits_;
  double duration_;
  Matrix peaks_;
  Vector scales_;
  MotionBounds nominal_;  // The default positions, and the derivatives of the preferred pace.
  double max_speed_ = 1;

  // Derived from the above.
  MotionBounds planning_, filtering_;
  Matrix fastest_, preferred_;
  double model_speed_ = 1;
  bool has_limits_ = false;
};

}  // namespace kinema::internal
