#pragma once

#include <memory>
#include <string>

#include "kinema/control/replan.hpp"
#include "kinema/primitives/controller.hpp"

namespace kinema {

struct PlayerOptions {
  double period = 1e-3;   ///< The time step, in seconds.
  double start_time = 0;  ///< The initial time on the model's clock.
  double ramp = 0.2;      ///< Seconds to change speed and to settle after the end, if limits allow.
  LinearSystem system{};  ///< The system that `gains` controls.
  /// The maximum acceleration that a goal in the last 15% of the motion may add: empty, one value,
  /// or one for each coordinate.
  Vector spare_acceleration{};
  /// The robot's limits. Where one is absent, the model's stored limit applies, or else a generous
  /// bound from its path.
  Limits limits{};
  /// Where the robot is at rest, in the model's columns. If it is empty, that is the model's start.
  Vector initial_position{};
};

/// Plays a ProMP's mean in a control loop. No sequence of calls gives commands whose finite
/// differences exceed the limits: a request is met, at a lower speed if necessary, or refused. The
/// `noexcept` methods neither allocate nor lock. It is not thread-safe.
///
/// The path clears the model's obstacles: a request gets a local detour, or `Replan::collision`.
///
/// Times, and the velocities of via-points, are on the model's clock, whose rate is `speed()`.
class Player {
 public:
  /// Throws `InvalidInput` for an invalid option, or if the motion cannot keep the position limits.
  explicit Player(const ProMP& model, const PlayerOptions& options = {});
  Player(Player&& other) noexcept;
  Player& operator=(Player&& other) noexcept;
  ~Player();

  /// Advances by one period. After the end, the motion comes to rest at its final position.
  const MotionState& step() noexcept;
  /// Advances by `elapsed` seconds. It has no effect unless `elapsed` is finite and positive.
  const MotionState& step(double elapsed) noexcept;
  /// In the model's columns.
  [[nodiscard]] const MotionState& state() const noexcept { return state_; }
  /// The state in the chart's coordinates, which the gains apply to.
  [[nodiscard]] const MotionState& coordinates() const noexcept { return coordinates_; }
  /// The gains of the model's controller, about the current plan. For a model of over 2,000
  /// weights, the first call constructs the `Controller`, and so allocates and may throw.
  const Gains& gains();

  /// It waits while the player travels to the model's path.
  [[nodiscard]] double time() const noexcept;
  [[nodiscard]] double speed() const noexcept;
  /// Whether the motion has ended and is at rest. Always false for a cyclic model.
  [[nodiscard]] bool finished() const noexcept;

  /// Deforms the motion near the via-point. It keeps the goal, the events and the other via-points,
  /// except their values for the same time, derivative and coordinate.
  [[nodiscard]] Replan add_via_point(const ViaPoint& via_point) noexcept;
  /// Sets the final position, and keeps the final velocity. NaN is invalid. The motion changes
  /// after the last pending event or via-point, and ends later if the limits require it.
  [[nodiscard]] Replan set_goal(const VectorView& position) noexcept;
  /// Ramps the rate of the model's clock to `factor`, in [0, 100], or as near as the limits allow.
  /// 0 brakes along the path.
  [[nodiscard]] Replan set_speed(double factor) noexcept;
  /// Continues from a measured state, which becomes the command. Without `velocity` it is at rest.
  /// After `Replan::collision` the player brakes from that state and holds, and refuses other
  /// requests until `reset_state` or `switch_to` is accepted.
  [[nodiscard]] Replan reset_state(const VectorView& position,
                                   const VectorView& velocity = Vector()) noexcept;

  /// The plan on the model's clock, as nearly as the basis can represent it. Its constraints are
  /// the path's current state and the pending via-points. It has the obstacles, and the model's
  /// limits as far as it satisfies them on that clock. Throws `InvalidInput` after the end.
  [[nodiscard]] ProMP plan() const;
  /// Adopts the mean and obstacles of a model derived from `plan()`, and joins it smoothly.
  [[nodiscard]] Replan follow(const ProMP& plan) noexcept;
  /// Continues from this player's state and speed with the model, time, via-points and options of
  /// `prepared`, within the limits of both. It travels to the start of a stroke that has not begun.
  /// `prepared` receives the previous model, so that the loop frees no memory.
  [[nodiscard]] Replan switch_to(Player& prepared) noexcept;

  /// `describe(status)` for the last request, with the violated column or obstacle.
  [[nodiscard]] std::string explain(Replan status) const;

 private:
  struct Skill;
  struct RobotLimits;

  void update_state() noexcept;

  std::unique_ptr<Skill> skill_;
  std::unique_ptr<RobotLimits> limits_;
  MotionState state_, coordinates_;
};

}  // namespace kinema
