#pragma once

#include <memory>

#include "control/detours.hpp"
#include "control/local_offset.hpp"

namespace kinema::internal {

/// The path that a player follows, in coordinates and on the model's clock s:
///
///     y(s) = gains · model(s) + goal_offset(s) + detours(s) + local_offset(s)   for s ≥ start_time
///     y(s) = approach(s) + approach_detours(s)                                  for s < start_time
///
/// It is C², except at `start_time`, where the approach ends at rest. Only the constructor
/// allocates; assigning between paths of one player does not.
struct ReferencePath {
  /// A time step that resolves the path's derivatives, and the next time at which the jerk jumps.
  struct Sampling {
    double time_step;
    double next_knot_time;
  };

  ReferencePath(std::shared_ptr<const ModelPath> model_path, double initial_time);

  /// `state` is (3, coordinate).
  void evaluate(Matrix& state, double time) const noexcept;
  /// Without the local offset and the approach.
  void evaluate_base(Matrix& state, double time) const noexcept;
  /// Faster, and approximate. `state` is (4, coordinate), with the jerk.
  void interpolate(Matrix& state, double time) const noexcept;
  [[nodiscard]] Sampling find_sampling(double time) const noexcept;
  /// Bounds on the path from `time` on, as in `QuinticSpline::add_hull_to`. Returns false if they
  /// are unknown, during an approach or with a detour.
  bool compute_hull(Matrix& hull, double time) const noexcept;

  /// When the offsets have become constant, and the model's duration has passed.
  [[nodiscard]] double compute_end_time() const noexcept;
  /// After this, a path that is played from `time` is at rest or repeats itself.
  [[nodiscard]] double compute_horizon(double time) const noexcept;
  /// The first anchor or pending via-point after `time`, or infinity.
  [[nodiscard]] double find_next_fixed_time(double time) const noexcept;
  /// The last anchor or pending via-point before a stroke's end, or `time` if that is later.
  [[nodiscard]] double find_last_fixed_time(double time) const noexcept;

  std::shared_ptr<const ModelPath> model;
  Vector gains;  ///< In [0, 1].
  QuinticSpline goal_offset;
  LocalOffset local_offset;
  double start_time;
  QuinticSpline approach;
  Detours detours, approach_detours;
  mutable Matrix basis_workspace;
};

}  // namespace kinema::internal
