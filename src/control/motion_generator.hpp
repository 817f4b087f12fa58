#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <span>

#include "control/detour_planner.hpp"
#include "control/limit_filter.hpp"
#include "control/path_clock.hpp"
#include "kinema/control/replan.hpp"

namespace kinema::internal {

/// Plays a model's path within bounds, in coordinates. A request changes a copy of the plan, which
/// replaces the plan only if its path and a time scaling of it satisfy the bounds, and clear the
/// model's obstacles. The limit filter then removes what that sampled check can miss, and what a
/// coupling adds.
///
/// A state is (derivative, coordinate). The `noexcept` methods do not allocate.
class MotionGenerator {
 public:
  struct Options {
    double period;
    double start_time;
    double ramp_duration;
    double min_settling_duration = 0;  ///< After the end of a stroke.
    double min_goal_duration = 0;      ///< Of the transition to a new goal.
    double spring_frequency = 0;       ///< Of the response to a coupling.
  };

  /// A coordinate and its bounds, or a collision.
  struct Violation {
    Index coordinate;
    double min_position;
    double max_position;
    double max_velocity;
    Collision collision{};
  };

  /// A state to continue from.
  struct Handover {
    const Matrix& state;  ///< In real time.
    const Vector& shift;  ///< Moves the path by whole turns, to the state's branch of each angle.
    bool may_blend;       ///< Whether the clock may run while the motion joins the path.
    const MotionGenerator* previous = nullptr;   ///< Supplies the speed, and widens the defaults.
    const MotionBounds* robot_limits = nullptr;  ///< Required with `previous`.
  };

  /// `ranges` is empty or has the demonstrated ranges. `start` must be called next.
  MotionGenerator(ModelPath model, const MotionBounds& limits, const Vector& ranges,
                  const Chart& chart, const Options& options);

  /// Starts on the path: from rest if there are limits, and otherwise at its own velocity.
  Replan start() noexcept;
  /// Makes the first real request free of page faults, by running requests and discarding them.
  void warm_up();
  /// `coupling` is empty, or an acceleration for each coordinate that drives a spring.
  void step(double elapsed, std::span<const double> coupling = {}) noexcept;
  /// In the next step, the command brakes instead of losing the room to stop before `obstacle`.
  void guard_next_step(const Obstacle& obstacle) { step_obstacles_.add(obstacle); }

  void set_speed(double speed) noexcept;
  /// NaN keeps a coordinate's goal.
  Replan set_goal(const Vector& goal) noexcept;
  /// `targets` has a position and a velocity row, where NaN is free. Each moves the path by the
  /// corresponding entry of `gains` times its residual. A position at the end is the goal.
  Replan add_via_point(double via_time, const Matrix& targets, const Matrix& gains) noexcept;
  /// Continues on another path of the same shape, which must not change while it is in use.
  /// `plan` is its source, whose stored limits are added.
  Replan replace_model(const std::shared_ptr<const ModelPath>& model,
                       const ProMP::Parameters& plan) noexcept;
  /// Without `previous`, a `Replan::collision` blocks the motion.
  Replan join(const Handover& handover) noexcept;

  [[nodiscard]] const ReferencePath& path() const noexcept { return plan_.path; }
  [[nodiscard]] const PathClock& clock() const noexcept { return plan_.clock; }
  [[nodiscard]] const PlayerBounds& bounds() const noexcept { return plan_.bounds; }
  /// The command, in real time.
  [[nodiscard]] const Matrix& state() const noexcept { return command_; }
  /// The model's clock, which waits at the path's start during an approach.
  [[nodiscard]] double time() const noexcept { return std::max(clock().time(), path().start_time); }
  [[nodiscard]] bool has_ended() const noexcept;
  [[nodiscard]] bool is_finished() const noexcept;
  /// Whether the command brakes and stays, and requests are refused, until a `join` succeeds.
  [[nodiscard]] bool is_blocked() const noexcept { return is_blocked_; }
  /// The cause of the last `Replan::outside_limits` or `Replan::collision`.
  [[nodiscard]] auto& violation(this auto& self) noexcept { return self.violation_; }
  /// Records a violation, and returns `Replan::outside_limits`.
  Replan reject_coordinate(Index coordinate, const PlayerBounds& violated) noexcept;
  /// The final position of a stroke, or the centre of a cycle.
  const Vector& compute_goal() noexcept;

 private:
  struct Plan {
    ReferencePath path;
    PlayerBounds bounds;
    PathClock clock;
    // `previous_obstacles_` apply until this time.
    double handover_end_time = -std::numeric_limits<double>::infinity();
  };

  static Plan make_plan(ModelPath model, const MotionBounds& limits, const Vector& ranges,
                        const Chart& chart, const Options& options);

  void advance(double time_step, std::span<const double> coupling) noexcept;
  void evaluate_reference() noexcept;
  void filter_reference(double time_step) noexcept;
  void reset_candidate() noexcept;
  Replan schedule_candidate(double min_rate) noexcept;
  Replan commit(double min_rate = 0) noexcept;
  [[nodiscard]] double get_min_rate() const noexcept;
  [[nodiscard]] double choose_settling_time(double time, const MatrixView& offset,
                                            double duration) const noexcept;
  bool solve_local_offset(const Matrix& state, double min_duration,
                          double max_duration = std::numeric_limits<double>::infinity()) noexcept;
  std::optional<double> shrink_strokes() noexcept;
  Replan add_local_request(double via_time, const Matrix& targets, const Matrix& gains) noexcept;
  Replan try_goal(double time_factor) noexcept;
  void prepare_handover(const Handover& handover) noexcept;
  Replan try_blend(const Handover& handover) noexcept;
  Replan try_approach(const Handover& handover, bool brakes_at_limits) noexcept;
  bool collides_in_braking(const Matrix& state) noexcept;
  Replan try_join(const Handover& handover, bool is_noise) noexcept;
  bool is_near_reference(const Matrix& state) noexcept;

  Options options_;
  Plan plan_;
  Plan candidate_ = plan_, backup_ = plan_;
  LimitFilter filter_;
  MonotoneInterpolator interpolator_;
  DetourPlanner detour_planner_;
  ObstacleSet previous_obstacles_, step_obstacles_;
  Matrix reference_ = filter_.state();
  Matrix blocked_state_ = reference_;
  Matrix coupling_response_ = reference_;
  Matrix command_ = reference_;
  bool has_coupling_ = false;
  bool is_blocked_ = false;
  bool is_obstructed_ = false;  // From when a limit restricts the avoidance until it has ended.
  bool is_absorbing_noise_ = false;
  Violation violation_{};

  // Workspace.
  Matrix first_state_ = reference_, second_state_ = reference_;
  Vector goal_ = Vector::Zero(reference_.cols());
  Vector goal_change_ = goal_, remaining_change_ = goal_, goal_shift_ = goal_, via_goal_ = goal_;
};

}  // namespace kinema::internal
