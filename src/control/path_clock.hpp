#pragma once

#include <algorithm>
#include <array>

#include "control/reference_path.hpp"

namespace kinema::internal {

/// A cubic change of a clock's rate, which is constant before and after it.
struct RateRamp {
  /// The clock's reading since the start of the ramp, and its derivatives.
  struct State {
    double distance;
    double rate;
    double acceleration;
    double jerk;
  };

  double start_rate = 1;
  double start_acceleration = 0;
  double end_rate = start_rate;
  double duration = 0;
  double elapsed = 0;  ///< Negative until a delayed ramp starts.

  [[nodiscard]] State evaluate(double time) const noexcept;
};

/// The time scaling of a path: it runs the model's clock at the requested speed, or as near to that
/// as the bounds allow. It always holds a ramp that was checked against the rest of the path, and
/// that ends at a rate which is feasible from there on. Only the constructor allocates.
class PathClock {
 public:
  PathClock(Index coordinate_count, double time, double ramp_duration);

  /// Continues from `time` at a constant `rate`. `scan_path` and `plan_rate` must follow.
  void reset(double time, double rate) noexcept;
  /// Takes effect in `update_rate`, or later as soon as a ramp to it is feasible.
  void request_speed(double speed) noexcept;
  /// While it is paused, the requested speed counts as zero.
  void set_paused(bool is_paused) noexcept;
  /// Computes the feasible rates along the rest of a new path. Returns the first coordinate that
  /// violates a position bound, or -1. Rates above both 1 and the requested speed may be
  /// underestimated.
  Index scan_path(const ReferencePath& path, const PlayerBounds& bounds) noexcept;
  /// Keeps the current ramp or finds another. Returns false if none satisfies the bounds.
  bool plan_rate(const ReferencePath& path, const MotionBounds& bounds) noexcept;
  /// Starts a ramp towards the requested speed, if one is needed and feasible now.
  void update_rate(const ReferencePath& path, const MotionBounds& bounds) noexcept;
  void advance(double time_step, const ReferencePath& path, const MotionBounds& bounds) noexcept;

  [[nodiscard]] double time() const noexcept { return time_; }
  [[nodiscard]] double requested_speed() const noexcept { return requested_speed_; }
  /// The state `seconds` from now, with the distance measured from now.
  [[nodiscard]] RateRamp::State predict(double seconds) const noexcept;
  [[nodiscard]] const RateRamp::State& state() const noexcept { return state_; }
  /// The largest constant rate at which the rest of the path satisfies the bounds.
  [[nodiscard]] double get_max_rate() const noexcept;
  [[nodiscard]] double get_peak_rate() const noexcept {
    return std::max(state_.rate, ramp_.end_rate);
  }

 private:
  static constexpr Index block_count = 32;

  [[nodiscard]] Index find_block(double time) const noexcept;
  bool is_unrestricted(const ReferencePath& path, const MotionBounds& bounds) noexcept;
  [[nodiscard]] double choose_rate() const noexcept;
  [[nodiscard]] double compute_braking_horizon() const noexcept;
  bool is_at_rest(const ReferencePath& path, const MotionBounds& bounds) noexcept;
  bool is_feasible(const RateRamp& ramp, const ReferencePath& path,
                   const MotionBounds& bounds) noexcept;
  bool start_ramp(double end_rate, const ReferencePath& path, const MotionBounds& bounds) noexcept;

  double time_;
  double ramp_duration_;
  double requested_speed_ = 1;
  bool has_pending_request_ = false;
  bool is_paused_ = false;
  double retry_delay_ = 0;
  RateRamp ramp_;
  RateRamp::State state_ = ramp_.evaluate(0);

  // The largest feasible constant rate in each of equal blocks of the path, and from each onwards.
  double scan_start_ = 0;
  double block_length_ = 1;
  std::array<double, block_count> block_rates_{}, remaining_rates_{};
  Matrix derivatives_, inverse_bounds_, hull_;  // Workspace.
};

}  // namespace kinema::internal
