#pragma once

#include <memory>
#include <span>
#include <string>

#include "kinema/control/motion_state.hpp"
#include "kinema/control/replan.hpp"
#include "kinema/primitives/dmp.hpp"
#include "kinema/primitives/limits.hpp"

namespace kinema {

namespace internal {
class Playback;
}

struct DMPPlayerOptions {
  double period = 1e-3;  ///< The usual time step, in seconds.
  /// The robot's limits. Where one is absent, a generous bound is derived from the model.
  Limits limits{};
  /// Where the robot is at rest, in the model's columns. If it is empty, that is the model's start.
  Vector initial_position{};
};

/// Plays a DMP in a control loop. No sequence of calls or couplings gives commands whose finite
/// differences exceed the limits. After construction, only error messages allocate.
class DMPPlayer {
 public:
  /// Throws `InvalidInput` for an invalid option, or if the motion cannot keep the position limits.
  explicit DMPPlayer(DMP model, const DMPPlayerOptions& options = {});
  DMPPlayer(const DMPPlayer& other);
  DMPPlayer(DMPPlayer&& other) noexcept;
  DMPPlayer& operator=(DMPPlayer other) noexcept;
  ~DMPPlayer();

  /// Advances by one period.
  const MotionState& step() noexcept;
  /// Advances by `seconds`, exactly for any step size if no limit binds. `coupling` is empty, or an
  /// acceleration for each coordinate that is constant over the step. Returns false, and changes
  /// nothing, if a size is wrong, a value is not finite or `seconds` is negative.
  bool step(double seconds, std::span<const double> coupling = {}) noexcept;

  /// Adds the obstacle's avoidance acceleration at the current state to `coupling`, which has a
  /// value for each coordinate. With limits, the next step also keeps the room to stop before the
  /// obstacle; over 64 in one step allocate. Throws `InvalidInput` for an invalid obstacle or size,
  /// or if a player with limits is inside it.
  void add_avoidance(const Obstacle& obstacle, std::span<double> coupling);

  /// NaN keeps a column's goal. A stroke reaches the goal at its end, but no sooner than a quarter
  /// of its duration from now or than the limits allow. A cycle takes one period to move there.
  [[nodiscard]] Replan try_set_goal(const VectorView& goal) noexcept;
  /// The same, but a refusal throws `InvalidInput`.
  void set_goal(const VectorView& goal);
  /// Ramps the rate of the model's clock to `speed`, or as near as the limits allow. 0 brakes along
  /// the path.
  void set_speed(double speed);
  /// Sets the speed at which the whole stroke, or one cycle, takes `seconds`.
  void set_duration(double seconds);
  /// Continues from a measured state, which becomes the command. Without `velocity` it is at rest.
  [[nodiscard]] Replan reset_state(const VectorView& position,
                                   const VectorView& velocity = Vector()) noexcept;
  /// `describe(status)` for the last request, with the column and the bounds that it violated.
  [[nodiscard]] std::string explain(Replan status) const;

  [[nodiscard]] const DMP& model() const { return model_; }
  [[nodiscard]] double period() const { return period_; }
  [[nodiscard]] const MotionState& state() const noexcept;
  [[nodiscard]] const Vector& position() const { return state().position; }
  [[nodiscard]] const Vector& velocity() const { return state().velocity; }
  [[nodiscard]] const Vector& acceleration() const { return state().acceleration; }
  /// Seconds on the model's clock, whose rate is the speed.
  [[nodiscard]] double time() const;
  /// Whether a stroke's reference path is at its goal. The response to a coupling may persist,
  /// except that of an obstacle whose avoidance the limits restricted.
  [[nodiscard]] bool finished() const;

 private:
  DMP model_;
  double period_;
  std::unique_ptr<internal::Playback> playback_;
};

}  // namespace kinema
